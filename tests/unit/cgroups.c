/* SPDX-License-Identifier: MIT */
#include "targets/cgroups.h"

#include "targets/glob.h"
#include "targets/selection.h"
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

TEST(pods_and_containers_are_found_in_paths) {
    const struct {
        const char *path, *depth, *pod, *container;
    } cases[] = {
        {"/", "0"},
        {"/system.slice/podman.service", "2"},
        {"/kubepods.slice/" SLICE, "2", UID},
        {"/kubepods.slice/" SLICE "/cri-containerd-" ID ".scope", "3", UID, ID},
        {"/kubepods.slice/" SLICE "/crio-conmon-" ID ".scope", "3", UID},
        {"/kubepods/besteffort/pod" UID "/" ID, "4", UID, ID},
        {"/system.slice/docker-" ID ".scope/init", "3", NULL, ID},
        {"/system.slice/containerd.service/" SLICE ":cri-containerd:" ID, "3", UID, ID},
        {"/kubelet.slice/kubelet-" SLICE, "2", UID},
        {"/f" ID, "1"},
    };

    FOREACH(c, cases, ELEMENTSOF(cases)) {
        AUTO_FREE Label *labels = cgroup_labels(c->path);

        assert_string_equal(labels_find(labels, "cgroup"), c->path);
        assert_string_equal(labels_find(labels, "depth"), c->depth);
        assert_string_equal(or_empty(labels_find(labels, "pod_uid")), or_empty(c->pod));
        assert_string_equal(or_empty(labels_find(labels, "container_id")), or_empty(c->container));
    }
}
