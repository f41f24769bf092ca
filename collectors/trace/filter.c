/* SPDX-License-Identifier: MIT */
#include "collectors/trace/filter.h"

#include "base/text.h"

#define N_OUTCOMES (1U << TESTS_MAX)

typedef struct Parser {
    const char **cursor;
    Filter *filter;
    Error *error;
} Parser;

static bool is_name_character(char c) {
    return isalnum((unsigned char)c) || c == '_';
}

static void advance(const char **cursor, size_t length) {
    *cursor += length;
    *cursor += strspn(*cursor, " \t");
}

bool take_token(const char **cursor, const char *token) {
    const char *rest = startswith(*cursor, token);

    if (!rest || (is_name_character(*token) && is_name_character(*rest)))
        return false;
    advance(cursor, strlen(token));
    return true;
}

int refuse_rest(const char *cursor, const char *expected, Error *error) {
    return *cursor ? refuse(error, "expected %s before '%.60s'", expected, cursor)
                   : refuse(error, "expected %s at the end", expected);
}

static int copy_word(const char *text, size_t length, char ret[static WORD_MAX + 1], Error *error) {
    if (length > WORD_MAX)
        return refuse(error, "'%.20s...' is longer than %d bytes", text, WORD_MAX);
    *(char *)mempcpy(ret, text, length) = '\0';
    return 0;
}

int parse_name(const char **cursor, const char *what, char ret[static WORD_MAX + 1], Error *error) {
    size_t length = 0;

    while (is_name_character((*cursor)[length]))
        length++;
    if (length == 0 || isdigit((unsigned char)**cursor))
        return refuse_rest(*cursor, what, error);

    int r = copy_word(*cursor, length, ret, error);
    advance(cursor, length);
    return r;
}

int parse_field(const char **cursor, FieldUse *ret, Error *error) {
    static const char *const types[] = {"u8", "s8", "u16", "s16", "u32", "s32", "u64", "s64"};

    *ret = (FieldUse){0};
    int r = parse_name(cursor, "a field", ret->name, error);
    if (r < 0 || !take_token(cursor, ":"))
        return r;
    for (size_t i = 0; i < ELEMENTSOF(types); i++)
        if (take_token(cursor, types[i])) {
            ret->bits = (uint8_t)(8U << i / 2);
            ret->is_signed = i % 2;
            return 0;
        }
    return refuse_rest(*cursor, "a type from u8 or s8 to u64 or s64", error);
}

static int parse_constant(const char **cursor, char ret[static WORD_MAX + 1], Error *error) {
    const char *text = *cursor;
    bool is_quoted = *text == '"' || *text == '\'';
    const char *end = is_quoted ? strchr(text + 1, *text) : text + strcspn(text, " \t()&|!=<>\"',");

    if (!end)
        return refuse(error, "a quote is not closed in %.60s", text);
    if (end == text)
        return refuse_rest(text, "a number, a name or a text in quotes", error);
    advance(cursor, (size_t)(end - text) + is_quoted);
    return copy_word(text + is_quoted, (size_t)(end - text) - is_quoted, ret, error);
}

static void negate(TruthTable *table) {
    FOREACH(word, table->words, ELEMENTSOF(table->words))
        *word = ~*word;
}

static int parse_comparison(const Parser *parser, TruthTable *ret) {
    static const struct {
        const char *token;
        Comparator comparator;
        bool is_negated;
    } operators[] = {{"==", IS_EQUAL},      {"!=", IS_EQUAL, true}, {"<=", IS_GREATER, true},
                     {">=", IS_LESS, true}, {"<", IS_LESS},         {">", IS_GREATER},
                     {"&", HAS_BITS}};
    size_t number = parser->filter->n++;

    if (number == TESTS_MAX)
        return refuse(parser->error, "a filter may have %d comparisons at most", TESTS_MAX);
    Comparison *comparison = &parser->filter->comparisons[number];
    int r = parse_field(parser->cursor, &comparison->field, parser->error);
    if (r < 0)
        return r;

    FOREACH(known, operators, startswith(*parser->cursor, "&&") ? 0 : ELEMENTSOF(operators)) {
        if (!take_token(parser->cursor, known->token))
            continue;
        comparison->comparator = known->comparator;
        *ret = (TruthTable){0};
        for (unsigned outcomes = 0; outcomes < N_OUTCOMES; outcomes++)
            ret->words[outcomes / 64] |= (uint64_t)((outcomes >> number & 1) != known->is_negated)
                                         << outcomes % 64;
        return parse_constant(parser->cursor, comparison->constant, parser->error);
    }
    return refuse_rest(*parser->cursor, "==, !=, <, <=, >, >= or &", parser->error);
}

static int parse_alternatives(const Parser *parser, unsigned depth, TruthTable *ret);

static int parse_term(const Parser *parser, unsigned depth, TruthTable *ret) {
    bool is_negated = take_token(parser->cursor, "!");

    if (!take_token(parser->cursor, "("))
        return is_negated ? refuse_rest(*parser->cursor, "'(' after '!'", parser->error)
                          : parse_comparison(parser, ret);
    if (depth == NESTING_MAX)
        return refuse(parser->error, "more than %d parentheses are open", NESTING_MAX);

    int r = parse_alternatives(parser, depth + 1, ret);
    if (r < 0)
        return r;
    if (is_negated)
        negate(ret);
    return take_token(parser->cursor, ")")
               ? 0
               : refuse_rest(*parser->cursor, "&&, || or ')'", parser->error);
}

static int parse_alternatives(const Parser *parser, unsigned depth, TruthTable *ret) {
    *ret = (TruthTable){0};
    do {
        TruthTable all = {0}, term = {0};

        negate(&all);
        do {
            int r = parse_term(parser, depth, &term);
            if (r < 0)
                return r;
            for (size_t i = 0; i < ELEMENTSOF(all.words); i++)
                all.words[i] &= term.words[i];
        } while (take_token(parser->cursor, "&&"));
        for (size_t i = 0; i < ELEMENTSOF(all.words); i++)
            ret->words[i] |= all.words[i];
    } while (take_token(parser->cursor, "||"));
    return 0;
}

void filter_init(Filter *filter) {
    *filter = (Filter){0};
    negate(&filter->passes);
}

int filter_parse(const char **cursor, Filter *filter, Error *error) {
    return parse_alternatives(&(Parser){cursor, filter, error}, 0, &filter->passes);
}

TruthTable filter_may_pass(const Filter *filter, unsigned later) {
    TruthTable table = {0};

    for (unsigned outcomes = 0; outcomes < N_OUTCOMES; outcomes++) {
        unsigned known = outcomes & ~later;

        table.words[known / 64] |= (uint64_t)truth_table_has(&filter->passes, outcomes)
                                   << known % 64;
    }
    return table;
}

unsigned truth_table_fatal_outcome(const TruthTable *table, size_t comparison) {
    bool can_pass[2] = {false, false};

    for (unsigned outcomes = 0; outcomes < N_OUTCOMES; outcomes++)
        can_pass[outcomes >> comparison & 1] |= truth_table_has(table, outcomes);
    return !can_pass[0] ? 0 : !can_pass[1] ? 1 : 2;
}
