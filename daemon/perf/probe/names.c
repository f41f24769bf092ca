/* SPDX-License-Identifier: MIT */
#include "perf/probe/names.h"

#include "base/library.h"
#include "perf/probe/rust_names.h"

/* NOLINTNEXTLINE(*-reserved-identifier,cert-dcl*): only a header for C++ declares it */
char *__cxa_demangle(const char *symbol, char *buffer, size_t *length, int *status);
#define CXX_FUNCTIONS(X) X(__cxa_demangle)
DECLARE_LIBRARY(libstdcxx, CXX_FUNCTIONS);
DEFINE_LIBRARY(libstdcxx, "libstdc++.so.6", CXX_FUNCTIONS);

/* A C++ name is given up once it is longer than the first, and no step aims beyond the second. */
#define DEMANGLED_MAX ((size_t)64 << 10)
#define DEMANGLED_STEP_MAX (4 * DEMANGLED_MAX)

#define ANONYMOUS "(anonymous namespace)::"

/* False unless all of the text is made of the suffixes of GCC and LLVM. */
static bool parse_suffixes(const char *text, SymbolRole *ret) {
    static const struct {
        const char *word;
        SymbolRole role;
    } suffixes[] = {
        {"lto_priv", SYMBOL_WHOLE},   {"localalias", SYMBOL_WHOLE},  {"llvm", SYMBOL_WHOLE},
        {"__uniq", SYMBOL_WHOLE},     {"constprop", SYMBOL_CLONE},   {"isra", SYMBOL_CLONE},
        {"clone", SYMBOL_CLONE},      {"specialized", SYMBOL_CLONE}, {"argprom", SYMBOL_CLONE},
        {"argelim", SYMBOL_CLONE},    {"cold", SYMBOL_COLD},         {"part", SYMBOL_PART},
        {"resolver", SYMBOL_VERSION},
    };

    *ret = SYMBOL_WHOLE;
    for (size_t length; *text++ == '.'; text += length) {
        length = strcspn(text, ".");
        bool is_known = length > 0 && strspn(text, "0123456789") == length;

        FOREACH(suffix, suffixes, ELEMENTSOF(suffixes))
            if (startswith(text, suffix->word) == text + length) {
                *ret = MAX(*ret, suffix->role);
                is_known = true;
            }
        if (!is_known)
            return false;
    }
    return true;
}

size_t symbol_stem(const char *symbol, SymbolRole *ret_role) {
    size_t length = strlen(symbol);

    for (size_t i = 1; i < length && length <= MANGLED_MAX; i++)
        if (symbol[i] == '.' && parse_suffixes(symbol + i, ret_role))
            return i;
    *ret_role = SYMBOL_WHOLE;
    return length;
}

bool symbol_is_mangled(const char *symbol) {
    return startswith(symbol, "_Z") || startswith(symbol, "_RN") || startswith(symbol, "_RI");
}

/* Libraries make further names by a prefix that starts with an underscore, or by a 64. */
static bool is_derived_name(const char *name, const char *base) {
    const char *rest = startswith(name, base);

    if (rest && streq(rest, "64"))
        return true;
    return name[0] == '_' && !symbol_is_mangled(name) && strstr(name, base + strspn(base, "_"));
}

bool symbols_are_aliases(const char *a, const char *b) {
    SymbolRole role;
    size_t length = symbol_stem(a, &role), same = 0;

    if (is_derived_name(a, b) || is_derived_name(b, a))
        return true;
    if (length != symbol_stem(b, &role))
        return false;
    while (same < length && a[same] == b[same])
        same++;
    /* The variants of a constructor or a destructor differ in one digit. */
    return same == length || (symbol_is_mangled(a) && same > 0 && strchr("CD", a[same - 1]) &&
                              isdigit((unsigned char)a[same]) &&
                              memcmp(a + same + 1, b + same + 1, length - same - 1) == 0);
}

/* Copies the text without what is between the brackets, up to a C++ operator's name. */
static char *without_brackets(const char *text, const char brackets[static 2]) {
    Buffer out = {0};
    size_t depth = 0;

    for (const char *p = text; *p; p++) {
        if (depth == 0 && (p == text || p[-1] == ':') && startswith(p, "operator") &&
            !isalnum((unsigned char)p[strlen("operator")]) && p[strlen("operator")] != '_') {
            buffer_puts(&out, p);
            break;
        }
        if (*p == brackets[0])
            depth++;
        else if (depth == 0)
            buffer_putc(&out, *p);
        else if (*p == brackets[1] && p[-1] != '-')
            depth--;
    }
    return buffer_take(&out);
}

/* Removes, in place, what people do not write. */
static void drop_decorations(char *text) {
    char *to = text;

    while (*text)
        if (startswith(text, ANONYMOUS))
            text += strlen(ANONYMOUS);
        else if (startswith(text, "[abi:") && strchr(text, ']'))
            text = strchr(text, ']') + 1;
        else
            *to++ = *text++;
    *to = '\0';
}

/* The bracket that opens a function's parameters, or NULL. */
static char *find_parameters(char *text) {
    char *last = strrchr(text, ')');
    size_t depth = 0;

    for (char *p = last; p && p > text; p--)
        if (*p == ')')
            depth++;
        else if (*p == '(' && --depth == 0)
            return p;
    return NULL;
}

/* A template's instance starts with the type that it returns. */
static const char *skip_return_type(const char *text, const char *end) {
    const char *name = text;
    int depth = 0;

    for (const char *p = text; p < end; p++) {
        if (depth == 0 && (p == name || p[-1] == ':') && startswith(p, "operator"))
            break;
        depth += (strchr("<({", *p) != NULL) - (strchr(">)}", *p) && (p == text || p[-1] != '-'));
        if (*p == ' ' && depth == 0 && !startswith(p, " const::"))
            name = p + 1;
    }
    return name;
}

static bool is_base36(char c) {
    return (c >= '0' && c <= '9') || (c >= 'A' && c <= 'Z');
}

/* If a reference to an earlier part, such as S1A_, may end at symbol[end]: how many digits it has.
 */
static size_t reference_digits(const char *symbol, size_t end) {
    for (size_t n = 1; symbol[end] == '_' && n < end && is_base36(symbol[end - n]); n++) {
        /* No symbol has so many parts that it needs a third digit. */
        if (n > 2 && symbol[end - n] != '0')
            break;
        if (symbol[end - n - 1] == 'S')
            return n;
    }
    return 0;
}

/* Points all but the first references at an early part, which is short. That changes neither the
 * grammar nor an identifier's length. Returns whether there were any left to change. */
static bool blunt_references(char *symbol, size_t n_kept) {
    size_t seen = 0;

    for (size_t i = 0; symbol[i]; i++) {
        size_t digits = reference_digits(symbol, i);

        if (digits > 0 && ++seen > n_kept)
            memset(symbol + i - digits, '0', digits);
    }
    return seen > n_kept;
}

/* Each reference can double the text, and the demangler cannot be stopped. So it gets only as many
 * more of them at a time as the length so far allows. The text is NULL if it would be too long. */
static int demangle_in_steps(const char *stem, char **ret) {
    char symbol[MANGLED_MAX + 1];
    size_t n_kept = 0;
    int status = 0;

    for (size_t length = 4 * strlen(stem); length <= DEMANGLED_MAX;) {
        for (size_t bound = 2 * MAX(length, 1); bound <= DEMANGLED_STEP_MAX; bound *= 2)
            n_kept++;
        (void)snprintf(symbol, sizeof(symbol), "%s", stem);
        bool is_trial = blunt_references(symbol, n_kept);

        AUTO_FREE char *text = libstdcxx.__cxa_demangle(symbol, NULL, NULL, &status);
        if (!text || !is_trial) {
            *ret = TAKE_PTR(text);
            break;
        }
        length = strlen(text);
    }
    return status == -1 ? -ENOMEM : 0;
}

/* Entering the body of a coroutine or of a parallel region is no call of the function. */
static bool is_inner_body(const char *suffixes) {
    static const char *const words[] = {".actor", ".destroy", ".resume", ".cleanup",
                                        "._omp_", ".omp_",    "._loopfn"};

    FOREACH(word, words, ELEMENTSOF(words))
        if (strstr(suffixes, *word))
            return true;
    return false;
}

static int demangle_cxx(const char *stem, SourceNames *ret) {
    AUTO_FREE char *text = NULL;

    int r = libstdcxx_load();
    if (r >= 0)
        r = demangle_in_steps(stem, &text);
    if (!text)
        return r;

    /* The stem has lost the suffixes of clones, so this one is something else. */
    char *suffix = strstr(text, " [clone .");
    if (suffix && is_inner_body(suffix))
        return 0;
    ret->is_version = suffix != NULL;
    if (suffix)
        *suffix = '\0';
    drop_decorations(text);

    const char *parameters = find_parameters(text);
    if (!parameters)
        return 0;
    const char *name = skip_return_type(text, parameters);
    ret->signature = strdup(name);
    ret->instance = strndup(name, (size_t)(parameters - name));
    ret->plain = ret->instance ? without_brackets(ret->instance, "<>") : NULL;
    return ret->signature && ret->plain ? 0 : -ENOMEM;
}

/* The last of the bracket that opens at `text`, or its first `word` that is in no inner one. */
static const char *find_in_brackets(const char *text, const char *word) {
    size_t depth = 0;

    for (const char *p = text; *p; p++)
        if (*p == '<')
            depth++;
        else if ((*p == '>' && p[-1] != '-' && --depth == 0) ||
                 (depth == 1 && word && startswith(p, word)))
            return p;
    return NULL;
}

/* <TYPE>::f, <TYPE as TRAIT>::f, MODULE::<impl TYPE>::f and MODULE::<impl TRAIT for TYPE>::f are
 * all TYPE::f. */
static char *plain_rust_name(const char *name) {
    const char *in_module = strstr(name, "::<impl "), *block = in_module ? in_module + 2 : name;
    const char *end = *block == '<' ? find_in_brackets(block, NULL) : NULL;

    if (!end)
        return without_brackets(name, "<>");

    const char *type = block + 1, *word = find_in_brackets(block, in_module ? " for " : " as ");
    if (in_module)
        type = word == end ? block + strlen("<impl ") : word + strlen(" for ");
    AUTO_FREE char *joined =
        format_text("%.*s%s", (int)((in_module ? end : word) - type), type, end + 1);
    return joined ? without_brackets(joined, "<>") : NULL;
}

int source_names_demangle(const char *stem, SourceNames *ret) {
    AUTO_BUFFER Buffer rust = {0};

    if (strlen(stem) > MANGLED_MAX)
        return 0;
    if (rust_demangle(stem, &rust)) {
        ret->instance = buffer_take(&rust);
        ret->plain = ret->instance ? plain_rust_name(ret->instance) : NULL;
        return ret->plain ? 0 : -ENOMEM;
    }
    /* Thunks and the like lead to the function itself. */
    if (!startswith(stem, "_Z") || startswith(stem, "_ZT") || startswith(stem, "_ZG"))
        return 0;
    return demangle_cxx(stem, ret);
}

/* An instance for real types only calls the one for their shapes. */
int source_names_of_go(const char *symbol, SourceNames *ret) {
    if (!strstr(symbol, "[go.shape.") && !strstr(symbol, "[...]"))
        return 0;
    ret->plain = without_brackets(symbol, "[]");
    return ret->plain ? 0 : -ENOMEM;
}

void source_names_done(SourceNames *names) {
    free(names->plain);
    free(names->instance);
    free(names->signature);
    *names = (SourceNames){0};
}
