/* SPDX-License-Identifier: MIT */
#include "collectors/trace/clauses.h"
#include "collectors/trace/rows.h"
#include "unit.h"

static const char format_text_of_point[] =
    "ID: 7\nformat:\n"
    "\tfield:int common_pid;\toffset:4;\tsize:4;\tsigned:1;\n\n"
    "\tfield:long a;\toffset:8;\tsize:8;\tsigned:1;\n"
    "\tfield:u64 b;\toffset:16;\tsize:8;\tsigned:0;\n"
    "\tfield:int why;\toffset:24;\tsize:4;\tsigned:1;\n"
    "\tfield:u32 bits;\toffset:28;\tsize:4;\tsigned:0;\n"
    "\tfield:unsigned long site;\toffset:32;\tsize:8;\tsigned:0;\n"
    "\tfield:u16 priority;\toffset:40;\tsize:2;\tsigned:0;\n"
    "\tfield:u8 peer[16];\toffset:42;\tsize:16;\tsigned:0;\n"
    "\nprint fmt: \"\\\"%*ld%%, %s %s %pS %s %pI6c\", 4, REC->a, "
    "__print_symbolic(REC->why, { -2, \"LESS\" }, { UNRESOLVED, \"X\" }, { (1 << 4), \"A, B\" }), "
    "REC->bits ? __print_flags(REC->bits, \"|\", { 0x1, \"R\" }, { 6UL, \"WX\" }) : \"\", "
    "(void *)REC->site, __print_symbolic(REC->priority >> 13, { 1, \"high\" }), REC->peer\n";

static void assert_named(const RecordFormat *format, const char *name, uint64_t value,
                         const char *expected) {
    const RecordField *field = record_format_find(format, name);
    AUTO_FREE char *text = value_format(&(ValueType){naming_of(field), field->is_signed, field},
                                        (uint64_t[]){value, 0}, "/nowhere");

    assert_string_equal(text, expected);
}

TEST(a_format_names_only_what_it_prints_unchanged) {
    CLEANUP(record_format_done) RecordFormat format = {0};

    assert_int_equal(record_format_parse(format_text_of_point, &format), 0);
    assert_named(&format, "why", (uint64_t)-2, "LESS");
    assert_named(&format, "why", 16, "A, B");
    assert_named(&format, "why", (uint64_t)-3, "-3");
    assert_named(&format, "bits", 0x17, "R|WX|0x10");
    assert_named(&format, "bits", 2, "2");
    assert_named(&format, "priority", 1, "1");
    assert_named(&format, "peer", 0, "::");
    assert_int_equal(record_format_find(&format, "site")->shape, SHAPE_ADDRESS);
    assert_int_equal(record_format_find(&format, "a")->shape, SHAPE_INTEGER);
}

TEST(a_block_request_is_named_after_its_operation) {
    static const char *const cases[][2] = {{"R", "read"},     {"RA", "read"},  {"WF", "write"},
                                           {"FW", "write"},   {"FF", "flush"}, {"F", "flush"},
                                           {"DS", "discard"}, {"N", "control"}};

    FOREACH(each, cases, ELEMENTSOF(cases)) {
        uint64_t word = 0;

        memcpy(&word, (*each)[0], strlen((*each)[0]));
        AUTO_FREE char *text = value_format(&(ValueType){NAMING_OPERATION}, &word, "");
        assert_string_equal(text, (*each)[1]);
    }
}

static uint64_t near_an_edge(void) {
    return random_below(4) * (UINT64_C(1) << 62) + random_below(5) - 2;
}

/* Writes a random filter on the signed a and the unsigned b, and works out its value on the way. */
static bool random_filter(Buffer *text, unsigned depth, const uint64_t *values) {
    static const char *const operators[] = {"==", "!=", "<", ">=", ">", "<=", "&"};

    if (depth > 0 && random_below(4) > 0) {
        bool is_negated = random_below(2), needs_both = random_below(2);

        buffer_puts(text, is_negated ? "!(" : "(");
        bool first = random_filter(text, depth - 1, values);
        buffer_puts(text, needs_both ? "&&" : " || ");
        bool second = random_filter(text, depth - 1, values);
        buffer_putc(text, ')');
        return (needs_both ? first && second : first || second) != is_negated;
    }

    size_t field = random_below(2), kind = random_below(ELEMENTSOF(operators));
    uint64_t constant = near_an_edge(), value = values[field],
             bias = field == 0 ? UINT64_C(1) << 63 : 0;
    buffer_printf(text, field == 0 ? "a %s %jd" : "b%s%ju", operators[kind], constant);
    const bool results[] = {value == constant,
                            value + bias<constant + bias, value + bias> constant + bias,
                            (value & constant) != 0};
    return results[kind / 2] != kind % 2;
}

TEST(a_compiled_filter_passes_what_its_text_says) {
    CLEANUP(point_done) Point point = {.name = strdup("a:b")};

    assert_int_equal(record_format_parse(format_text_of_point, &point.format), 0);
    for (int run = 0; run < 3000; run++) {
        CLEANUP(definition_done) Definition definition = {0};
        const uint64_t values[] = {near_an_edge(), near_an_edge()};
        AUTO_BUFFER Buffer text = {0};
        HookSpec spec = {0};
        unsigned outcomes = 0;

        buffer_puts(&text, "a:b if ");
        bool expected = random_filter(&text, 3, values);
        assert_non_null(buffer_text(&text));
        assert_int_equal(definition_parse(MEASURE_COUNT, &(Item){point.name, text.data},
                                          &definition, &(Error){0}),
                         0);
        assert_null(compile_clauses(&(Clauses){&definition, "", &point}, NULL, &spec,
                                    (KeyField[FIELDS_MAX]){0}));
        FOREACH(test, spec.tests, spec.n_tests)
            outcomes |=
                (unsigned)((values[test->operand.offset / 8 - 1] & test->mask) - test->low <=
                           test->range)
                << (test - spec.tests);
        assert_int_equal(spec.passes[outcomes / 64] >> outcomes % 64 & 1, expected);
    }
}

TEST(a_start_passes_while_its_end_still_could) {
    const char *cursor = "a == 1 && ret == 2 || a == 3 && ret != 2";
    Filter filter = {0};

    assert_int_equal(filter_parse(&cursor, &filter, &(Error){0}), 0);
    TruthTable table = filter_may_pass(&filter, 0xa);
    assert_true(truth_table_has(&table, 0x1) && truth_table_has(&table, 0x4));
    assert_false(truth_table_has(&table, 0));
}

TEST(a_row_that_is_being_added_to_waits_but_not_for_ever) {
    TraceRow stripes[2] = {{2, 20, .bins = {[9] = 2}}, {1, 10, .bins = {[9] = 2}}};
    Tracer tracer = {{.n_owner_rows = 1, .n_rows = 1, .n_stripes = 2, .has_bins = true},
                     .rows = (char *)stripes};
    Rows *rows = rows_new(&tracer);
    Observations taken;

    row_take(rows, rows->all, SECOND, &taken);
    assert_true(taken.count == 2 && taken.sum == 20 && taken.bins[9] == 2);
    row_take(rows, rows->all, 2 * SECOND, &taken);
    assert_true(taken.count == 0 && taken.sum == 0);
    row_take(rows, rows->all, 4 * SECOND, &taken);
    assert_true(taken.count == 2 && taken.sum == 10);

    stripes[1].sum += 10;
    stripes[1].count++;
    row_take(rows, rows->all, 5 * SECOND, &taken);
    assert_true(taken.count == 0 && taken.sum == 10);
    assert_false(row_has_observations(rows, rows->all));
    rows_free(rows);
}
