/* SPDX-License-Identifier: MIT */
#include "collectors/trace/clauses.h"

#include <arpa/inet.h>

#include "config/spelling.h"

static bool has_result(const Definition *definition) {
    return definition->span == SPAN_SYSCALL || definition->span == SPAN_FUNCTION;
}

static bool is_result(const Definition *definition, const FieldUse *use) {
    return has_result(definition) && streq(use->name, "ret");
}

static bool is_read_here(const Clauses *clauses, const FieldUse *use) {
    return is_result(clauses->definition, use) == (clauses->action == ACTION_END);
}

static Failure *find_field(const Clauses *clauses, const ProbePlace *place, const FieldUse *use,
                           FoundField *ret) {
    return point_field(clauses->point, place, use, has_result(clauses->definition), ret);
}

static Failure *find_number(const Clauses *clauses, const ProbePlace *place, const FieldUse *use,
                            FoundField *ret) {
    Failure *failure = find_field(clauses, place, use, ret);

    if (failure || ret->operand.kind < OPERAND_BYTES)
        return failure;
    return failure_new(REASON_INVALID, 0, "use it only after 'by' or 'if'",
                       "the field %s of %s is not a number", use->name, clauses->point->name);
}

/* Whoever can scrape would learn where the kernel lies in memory. */
static Failure *refuse_address(const Clauses *clauses, const FieldUse *use) {
    return failure_new(REASON_INVALID, 0, "use it only after 'on'",
                       "the field %s of %s is an address, which pmud does not publish", use->name,
                       clauses->point->name);
}

static Failure *compile_value(const Clauses *clauses, const ProbePlace *place, HookSpec *spec) {
    const FieldUse *use = &clauses->definition->value;
    FoundField field = {0};

    Failure *failure = use->name[0] ? find_number(clauses, place, use, &field) : NULL;
    spec->value = field.operand;
    return !failure && field.is_address ? refuse_address(clauses, use) : failure;
}

static Failure *compile_matches(const Clauses *clauses, const ProbePlace *place, HookSpec *spec) {
    const Definition *definition = clauses->definition;
    FoundField field;

    if (clauses->action != ACTION_START && clauses->action != ACTION_END)
        return NULL;
    spec->matches[0] = THREAD_OPERAND;
    if (definition->span == SPAN_FUNCTION)
        spec->matches[1] = point_stack_pointer(clauses->point);
    for (size_t i = 0; i < definition->n_on; i++) {
        Failure *failure = find_number(clauses, place, &definition->on[i], &field);
        if (failure)
            return failure;
        spec->matches[i] = field.operand;
    }
    return NULL;
}

static Failure *compile_keys(const Clauses *clauses, const ProbePlace *place, HookSpec *spec,
                             KeyField *keys) {
    const Definition *definition = clauses->definition;

    for (size_t i = 0; i < definition->n_by; i++) {
        const Breakdown *by = &definition->by[i];
        FoundField field = {.operand.n_words = 1};
        bool is_here = is_read_here(clauses, &by->field);

        Failure *failure = is_here ? find_field(clauses, place, &by->field, &field) : NULL;
        if (failure || field.is_address)
            return failure ? failure : refuse_address(clauses, &by->field);
        if (by->naming != NAMING_NUMBER)
            field.type.naming = by->naming;
        /* Its further letters would only make more keys of the same name. */
        if (by->naming == NAMING_OPERATION)
            field.operand.size = 2, field.operand.n_words = 1;

        if (clauses->action != ACTION_END) {
            keys[i].word = i == 0 ? 0 : keys[i - 1].word + keys[i - 1].n_words;
            keys[i].n_words = field.operand.n_words;
        }
        if (keys[i].word + keys[i].n_words > KEY_WORDS)
            return failure_new(REASON_INVALID, 0, "use fewer texts",
                               "the fields after 'by' take more than %zu bytes",
                               KEY_WORDS * sizeof(uint64_t));
        if (is_here) {
            keys[i].type = field.type;
            spec->keys[i] = field.operand;
            spec->keys[i].word = (uint8_t)keys[i].word;
        }
    }
    return NULL;
}

static Failure *explain_no_value(const Comparison *comparison, const ValueType *type) {
    Spelling spelling = {.word = comparison->constant};
    char negated[WORD_MAX + 2];

    (void)snprintf(negated, sizeof(negated), "-%s", comparison->constant);
    if (type->naming == NAMING_RESULT && value_parse(type, negated, "", &(WideInteger){0}))
        spelling_offer(&spelling, negated);
    FOREACH(name, type->field ? type->field->names : NULL, type->field->n_names)
        spelling_offer(&spelling, name->name);
    return failure_new(REASON_NOT_FOUND, 0, "write a number, or a name as 'by' would show it",
                       "the field %s has no value '%s'%s", comparison->field.name,
                       comparison->constant, spelling_hint(&spelling));
}

static Failure *compile_text_test(const Comparison *comparison, const FoundField *field,
                                  Test *test) {
    if (comparison->comparator != IS_EQUAL)
        return failure_new(REASON_INVALID, 0,
                           "compare it with == or !=", "the field %s is not a number",
                           comparison->field.name);
    if (field->type.naming == NAMING_IP_ADDRESS)
        return inet_pton(field->operand.size == 4 ? AF_INET : AF_INET6, comparison->constant,
                         test->words) == 1
                   ? NULL
                   : explain_no_value(comparison, &field->type);
    if (field->operand.kind == OPERAND_TEXT && strlen(comparison->constant) >= field->operand.size)
        return failure_new(REASON_INVALID, 0, "cut the text as the kernel does",
                           "the field %s holds %u bytes at most, so it is never '%s'",
                           comparison->field.name, field->operand.size - 1, comparison->constant);
    memcpy(test->words, comparison->constant, strlen(comparison->constant));
    return NULL;
}

static Failure *compile_number_test(const Comparison *comparison, const FoundField *field,
                                    const char *sysfs, Test *test) {
    WideInteger low = field->type.is_signed ? INT64_MIN : 0, high = low + UINT64_MAX, constant;

    if (!value_parse(&field->type, comparison->constant, sysfs, &constant))
        return explain_no_value(comparison, &field->type);
    if (comparison->comparator != HAS_BITS && (constant < low || constant > high))
        return failure_new(REASON_INVALID, 0, "give the field a type, as in ret:s32 or arg0:u64",
                           "the field %s is %s, so it is never %s", comparison->field.name,
                           field->type.is_signed ? "signed" : "unsigned", comparison->constant);

    if (field->type.naming == NAMING_SYSCALL && comparison->comparator == IS_EQUAL)
        test->words[0] = syscall_of_32_bit_table(comparison->constant);
    test->mask = comparison->comparator == HAS_BITS ? (uint64_t)constant : UINT64_MAX;
    if (comparison->comparator == HAS_BITS)
        low = 1, high = UINT64_MAX;
    else if (comparison->comparator == IS_EQUAL)
        low = high = constant;
    else if (comparison->comparator == IS_LESS)
        high = constant - 1;
    else
        low = constant + 1;
    if (low > high)
        test->mask = 0, low = high = 1;
    test->low = (uint64_t)low;
    test->range = (uint64_t)(high - low);
    return NULL;
}

static Failure *compile_filter(const Clauses *clauses, const ProbePlace *place, HookSpec *spec) {
    const Filter *filter = &clauses->definition->filter;
    unsigned later = 0;
    FoundField field;

    for (size_t i = 0; i < filter->n; i++) {
        const Comparison *comparison = &filter->comparisons[i];

        if (!is_read_here(clauses, &comparison->field)) {
            later |= clauses->action == ACTION_END ? 0 : 1U << i;
            continue;
        }
        Failure *failure = find_field(clauses, place, &comparison->field, &field);
        if (!failure)
            failure =
                field.operand.kind >= OPERAND_BYTES
                    ? compile_text_test(comparison, &field, &spec->tests[i])
                    : compile_number_test(comparison, &field, clauses->sysfs, &spec->tests[i]);
        if (failure)
            return failure;
        spec->tests[i].operand = field.operand;
    }

    TruthTable passes = filter_may_pass(filter, later);
    memcpy(spec->passes, passes.words, sizeof(spec->passes));
    for (size_t i = 0; i < filter->n; i++)
        spec->tests[i].fatal_outcome = truth_table_fatal_outcome(&passes, i);
    return NULL;
}

Failure *compile_clauses(const Clauses *clauses, const ProbePlace *place, HookSpec *spec,
                         KeyField keys[static FIELDS_MAX]) {
    spec->action = clauses->action;
    spec->n_keys = (uint16_t)clauses->definition->n_by;
    spec->n_tests = (uint16_t)clauses->definition->filter.n;

    Failure *failure = compile_value(clauses, place, spec);
    if (!failure)
        failure = compile_matches(clauses, place, spec);
    if (!failure)
        failure = compile_keys(clauses, place, spec, keys);
    return failure ? failure : compile_filter(clauses, place, spec);
}
