/* SPDX-License-Identifier: MIT */
/* The daemon's calls: their statistics, and the rules that make them slow or make them fail. */
#pragma once

#include "model.h"

/* machine.py has the same list. */
typedef enum Call {
    CALL_OPEN,
    CALL_READ,
    CALL_IOCTL,
    CALL_CLOSE,
    CALL_VALUE, /* An event's value was read, through its own descriptor or its group's. */
    CALL_FILE,  /* A file was read from its start. */
    N_CALLS,
} Call;

typedef struct Rule {
    Call call;
    Identity pattern;
    char *path; /* instead of the pattern, for CALL_FILE */
    int error;
    uint64_t delay, times; /* each may be NEVER, for no end */
    uint64_t *hits;        /* when it applied */
    size_t n_hits;
} Rule;

/* The sampler's allocations, and whether any rule is about a file. Neither needs the lock. */
extern _Atomic uint64_t allocations;
extern _Atomic bool has_file_rules;

bool identity_matches(const Identity *pattern, const Identity *identity);

/* Returns the rule's number. */
size_t rule_add(Rule rule);
Rule *rule_find(size_t number);
/* The calls that wait because of it go on at once. */
void rule_end(Rule *rule);

/* Each counts a call and applies the rules, so it may sleep. It returns 0 or a negative errno. */
int call_on_identity(Call call, const Identity *identity);
int call_to_read(const Event *event);
int call_on_file(int fd);

uint64_t calls_counted(Call call, const Identity *pattern);
