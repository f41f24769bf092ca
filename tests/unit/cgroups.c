/* SPDX-License-Identifier: MIT */
#include "targets/cgroups.h"

#include "targets/glob.h"
#include "unit.h"

TEST(one_star_stops_at_a_slash_and_two_do_not) {
    const struct {
        const char *pattern, *path;
        PathMatch expected;
    } cases[] = {
        {"", "", {true, false}},
        {"", "a", {false, false}},
        {"*", "", {false, true}},
        {"*", "a", {true, false}},
        {"*", "a/b", {false, false}},
        {"a/*.service", "a", {false, true}},
        {"a/*.service", "b", {false, false}},
        {"a/*.service", "a/x.service", {true, false}},
        {"a/**", "a", {false, true}},
        {"a/**", "a/b/c", {true, true}},
        {"**.scope", "a/b.scope", {true, true}},
        {"a/**/z", "a/z", {true, true}},
        {"a/**/z", "a/b/c/z", {true, true}},
        {"a/**/z", "a/bz", {false, true}},
        {"a\\x2db", "a\\x2db", {true, false}},
        {"[a-c]?", "b1", {true, false}},
        {"a[!x]b", "a/b", {false, false}},
    };

    FOREACH(c, cases, ELEMENTSOF(cases)) {
        PathMatch match = path_glob_match(c->pattern, c->path);
        if (match.itself != c->expected.itself || match.below != c->expected.below)
            fail_msg("'%s' on '%s' gave %d, %d", c->pattern, c->path, match.itself, match.below);
    }
}

static void random_text(char *text, size_t size, const char *alphabet) {
    memset(text, 0, size);
    for (size_t i = random_below(size); i-- > 0;)
        text[i] = alphabet[random_below(strlen(alphabet))];
}

TEST(no_ancestor_of_a_match_is_passed_over) {
    unsigned checked = 0;

    for (int run = 0; run < 100000; run++) {
        char pattern[7], path[7];
        random_text(pattern, sizeof(pattern), "ab/**?");
        random_text(path, sizeof(path), "aab/");
        if (path[0] == '/' || endswith(path, "/") || !path_glob_match(pattern, path).itself)
            continue;
        for (char *slash; (slash = strrchr(path, '/')); checked++) {
            *slash = '\0';
            assert_true(path_glob_match(pattern, path).below);
        }
    }
    assert_true(checked > 100);
}

#define UID "0d6d3b0e-1f2a-4c3b-9a8b-7c6d5e4f3a2b"
#define SLICE "kubepods-burstable-pod0d6d3b0e_1f2a_4c3b_9a8b_7c6d5e4f3a2b.slice"
#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"
#define POD ",pod_uid=\"" UID "\""
#define CONTAINER ",container_id=\"" ID "\""

TEST(pods_and_containers_are_found_in_paths) {
    const char *cases[][2] = {
        {"/", "\"0\""},
        {"/system.slice/podman.service", "\"2\""},
        {"/kubepods.slice/" SLICE, "\"2\"" POD},
        {"/kubepods.slice/" SLICE "/cri-containerd-" ID ".scope", "\"3\"" POD CONTAINER},
        {"/kubepods.slice/" SLICE "/crio-conmon-" ID ".scope", "\"3\"" POD},
        {"/kubepods/besteffort/pod" UID "/" ID, "\"4\"" POD CONTAINER},
        {"/system.slice/docker-" ID ".scope/init", "\"3\"" CONTAINER},
        {"/f" ID, "\"1\""},
    };

    FOREACH(c, cases, ELEMENTSOF(cases)) {
        AUTO_BUFFER Buffer labels = {0};
        cgroup_labels((*c)[0], &labels);
        assert_string_equal(strstr(buffer_text(&labels), "depth=") + strlen("depth="), (*c)[1]);
    }
}
