/* SPDX-License-Identifier: MIT */
/* The first line is a definition, and the rest the format of the tracepoint that it is compiled
 * for. */
#include "collectors/trace/clauses.h"
#include "fuzz.h"

static void format_keys(const Definition *definition, const KeyField *keys, const uint8_t *data,
                        size_t size) {
    uint64_t words[TEXT_WORDS + 1] = {0};

    memcpy(words, data, MIN(size, sizeof(words) - 1));
    FOREACH(key, keys, definition->n_by) {
        assert(key->word + key->n_words <= KEY_WORDS);
        free(value_format(&key->type, words, "."));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_FREE char *text = text_of(data, size);
    char *rest = text, *line = strsep(&rest, "\n"), name[] = "n";
    CLEANUP(point_done) Point point = {.name = strdup(size % 2 ? "a:b" : "syscalls:b")};

    (void)record_format_parse(or_empty(rest), &point.format);
    for (Measure measure = 0; measure < N_MEASURES; measure++) {
        CLEANUP(definition_done) Definition definition = {0};
        KeyField keys[FIELDS_MAX] = {0};
        AUTO_FAILURE Failure *failure = NULL;

        if (definition_parse(measure, &(Item){name, line}, &definition, &(Error){0}) < 0)
            continue;
        failure = compile_clauses(&(Clauses){&definition, ".", &point, ACTION_START}, NULL,
                                  &(HookSpec){0}, keys);
        if (!failure)
            format_keys(&definition, keys, data, size);
    }
    return 0;
}
