/* SPDX-License-Identifier: MIT */
#include "perf/event/encoding.h"

#include "base/cpuset.h"
#include "config/syntax.h"

bool field_builtin(const char *name, Field *ret) {
    static const char *const words[N_CONFIGS] = {"config", "config1", "config2", "config3"};

    for (unsigned word = 0; word < N_CONFIGS; word++)
        if (streq(name, words[word])) {
            *ret = (Field){word, UINT64_MAX};
            return true;
        }
    return false;
}

int field_parse(const char *text, Field *ret) {
    size_t length = strcspn(text, ":");
    char word[16] = "";
    Field field;
    CpuSet bits; /* bit lists are written as CPU lists are */

    if (!text[length] || length >= sizeof(word))
        return -EINVAL;
    memcpy(word, text, length);
    if (!field_builtin(word, &field) || cpuset_parse(text + length + 1, &bits) < 0 ||
        bits.words[0] == 0 || cpuset_next(&bits, 64) >= 0)
        return -EINVAL;
    *ret = (Field){field.word, bits.words[0]};
    return 0;
}

uint64_t field_maximum(Field field) {
    return UINT64_MAX >> (64 - __builtin_popcountll(field.mask));
}

int field_apply(Field field, uint64_t value, Encoding *encoding) {
    if (value > field_maximum(field))
        return -ERANGE;
    for (uint64_t mask = field.mask; value != 0; value >>= 1, mask &= mask - 1)
        if (value & 1)
            encoding->config[field.word] |= mask & -mask;
    return 0;
}

static int parse_term(char *text, List *terms, Error *error) {
    char *value = text;
    const char *name = trim(strsep(&value, "="));

    if (!name[0] && !value)
        return 0;
    if (!name[0] || name[strspn(name, EVENT_CHARACTERS)])
        return refuse(error, "'%.100s' is not a term's name", name);
    if (value)
        value = unquote(trim(value));
    if (value && !value[0])
        return refuse(error, "the term '%.100s' lacks its value", name);
    if (list_find(terms, name))
        return refuse(error, "the term '%.100s' is given twice", name);
    if (terms->n >= 64)
        return refuse(error, "more than 64 terms");
    return list_add(terms, name, value, (Origin){0});
}

int terms_parse(const char *text, List *terms, Error *error) {
    AUTO_FREE char *copy = strdup(text);
    if (!copy)
        return -ENOMEM;

    bool quoted = false;
    for (char *p = copy, *start = copy;; p++) {
        quoted ^= *p == '\'';
        if (*p && (*p != ',' || quoted))
            continue;

        bool last = *p == '\0';
        *p = '\0';
        int r = parse_term(start, terms, error);
        if (r < 0 || last)
            return r;
        start = p + 1;
    }
}
