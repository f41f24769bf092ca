/* SPDX-License-Identifier: MIT */
#include "calls.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "clock.h"

#define RULES_MAX 256
#define BUCKETS (1 << 16)

/* The calls on all events of one identity, open or closed. */
typedef struct Statistics {
    Identity identity;
    uint64_t calls[N_CALLS];
    struct Statistics *next;
} Statistics;

_Atomic uint64_t allocations;
_Atomic bool has_file_rules;

static Statistics *statistics[BUCKETS];
static Rule rules[RULES_MAX];
static size_t n_rules;

static bool matches(uint64_t wanted, uint64_t value) {
    return wanted == ANY || wanted == value;
}

bool identity_matches(const Identity *pattern, const Identity *identity) {
    return matches(pattern->type, identity->type) && matches(pattern->config, identity->config) &&
           matches(pattern->cpu, identity->cpu) &&
           matches(pattern->target_kind, identity->target_kind) &&
           matches(pattern->target_id, identity->target_id);
}

static void count(Call call, const Identity *identity) {
    uint64_t hash = identity->config * 7919 + identity->target_id * 257 + identity->cpu;
    Statistics **slot = &statistics[hash % BUCKETS];

    while (*slot && memcmp(&(*slot)->identity, identity, sizeof(Identity)) != 0)
        slot = &(*slot)->next;
    if (!*slot) {
        *slot = allocate(sizeof(Statistics));
        (*slot)->identity = *identity;
    }
    (*slot)->calls[call]++;
}

uint64_t calls_counted(Call call, const Identity *pattern) {
    uint64_t sum = 0;

    for (size_t i = 0; i < BUCKETS; i++)
        for (const Statistics *entry = statistics[i]; entry; entry = entry->next)
            if (identity_matches(pattern, &entry->identity))
                sum += entry->calls[call];
    return sum;
}

size_t rule_add(Rule rule) {
    require(n_rules < RULES_MAX, "a test with fewer rules");
    if (rule.call == CALL_FILE)
        has_file_rules = true;
    rules[n_rules] = rule;
    return n_rules++;
}

Rule *rule_find(size_t number) {
    require(number < n_rules, "the number of a rule");
    return &rules[number];
}

void rule_end(Rule *rule) {
    rule->times = 0;
    clock_interrupt(rule);
}

static bool is_in_force(const Rule *rule, Call call) {
    return rule->call == call && rule->n_hits < rule->times;
}

static int apply(Rule *rule) {
    rule->hits = resize(rule->hits, (rule->n_hits + 1) * sizeof(uint64_t));
    rule->hits[rule->n_hits++] = clock_now();
    if (rule->delay > 0)
        clock_sleep(rule->delay == NEVER ? NEVER : clock_now() + rule->delay, rule);
    return -rule->error;
}

int call_on_identity(Call call, const Identity *identity) {
    count(call, identity);
    for (size_t i = 0; i < n_rules; i++)
        if (is_in_force(&rules[i], call) && identity_matches(&rules[i].pattern, identity))
            return apply(&rules[i]);
    return 0;
}

static bool reading_has(const Event *event, const Event *member) {
    return member == event || event->attr.read_format & PERF_FORMAT_GROUP;
}

/* A rule about one event applies to every read that would return its value. */
int call_to_read(const Event *event) {
    const Event *member;

    count(CALL_READ, &event->identity);
    TAILQ_FOREACH(member, &event->group->members, link)
        if (reading_has(event, member))
            count(CALL_VALUE, &member->identity);
    for (size_t i = 0; i < n_rules; i++)
        if (is_in_force(&rules[i], CALL_READ))
            TAILQ_FOREACH(member, &event->group->members, link)
                if (reading_has(event, member) &&
                    identity_matches(&rules[i].pattern, &member->identity))
                    return apply(&rules[i]);
    return 0;
}

int call_on_file(int fd) {
    char path[32], file[PATH_MAX] = "";

    (void)snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
    if (readlink(path, file, sizeof(file) - 1) < 0)
        return 0;
    for (size_t i = 0; i < n_rules; i++)
        if (is_in_force(&rules[i], CALL_FILE) && strcmp(rules[i].path, file) == 0)
            return apply(&rules[i]);
    return 0;
}
