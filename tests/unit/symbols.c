/* SPDX-License-Identifier: MIT */
#include "perf/event/syntax.h"
#include "perf/probe/kernel_functions.h"
#include "perf/probe/names.h"
#include "perf/probe/target_files.h"
#include "unit.h"

static void assert_stem(const char *symbol, const char *stem, SymbolRole expected) {
    SymbolRole role;

    assert_int_equal(symbol_stem(symbol, &role), strlen(stem));
    assert_int_equal(role, expected);
}

TEST(a_symbol_tells_clones_from_pieces) {
    assert_stem("f", "f", SYMBOL_WHOLE);
    assert_stem("f.lto_priv.0", "f", SYMBOL_WHOLE);
    assert_stem("f.constprop.0.isra.0", "f", SYMBOL_CLONE);
    assert_stem("f.constprop.0.cold", "f", SYMBOL_COLD);
    assert_stem("f.part.0.constprop.0", "f", SYMBOL_PART);
    assert_stem("f._omp_fn.x", "f._omp_fn.x", SYMBOL_WHOLE);
    assert_stem("_ZN7a..cold1fE.llvm.12", "_ZN7a..cold1fE", SYMBOL_WHOLE);
}

static void assert_plain(const char *symbol, const char *plain) {
    CLEANUP(source_names_done) SourceNames names = {0};

    assert_int_equal(source_names_demangle(symbol, &names), 0);
    assert_string_equal(or_empty(names.plain), plain);
}

TEST(rust_symbols_of_both_manglings_have_plain_names) {
    assert_plain("_ZN4shop5order17h0123456789abcdefE", "shop::order");
    assert_plain("_ZN38_$LT$a..T$LT$U$GT$$u20$as$u20$a..B$GT$1f17h0123456789abcdefE", "a::T::f");
    assert_plain("_RNvCs1_4shop5order", "shop::order");
    assert_plain("_RNvXCs1_1aINtB2_1ThENtB2_1B1f", "a::T::f");
    assert_plain("_RNvB_1f", "");
    assert_plain("_RNvC9a", "");
}

/* Each entry as SYMBOL@ADDRESS, or else the cause. */
static void assert_entries(const char *list, const char *expected) {
    CLEANUP(kernel_entries_done) KernelEntries entries = {0};
    AUTO_FREE char *copy = strdup(list);
    AUTO_BUFFER Buffer text = {0};
    FILE *file = fmemopen(copy, strlen(list), "r");

    assert_non_null(file);
    AUTO_FAILURE Failure *failure = read_kernel_entries(file, "f", &entries);
    (void)fclose(file);
    FOREACH(entry, entries.items, entries.n)
        buffer_printf(&text, "%s@%jx ", entry->symbol, (uintmax_t)entry->address);
    assert_string_equal(failure ? failure->cause : buffer_text(&text), expected);
}

TEST(a_kernel_function_is_its_clones_without_its_pieces) {
    assert_entries("10 t __pfx_f\n20 T f\n30 t f.cold\n40 t f.part.0\n50 t f.isra.0\t[m]\n"
                   "60 t fg\n70 d f.0\n20 t f.localalias\n",
                   "f@0 f.isra.0@0 ");
    assert_entries("f.constprop.0 [m]\nf.part.0\ng\nf\n", "f.constprop.0@0 f@0 ");
    assert_entries("10 t f\n20 t f\n30 t f.isra.0\n", "f@10 f@20 f.isra.0@0 ");
    assert_entries("0 t f\n0 t f\n",
                   "the kernel has 2 functions called f, and hides their addresses");
    assert_entries("10 t f.part.0\n",
                   "the compiler has inlined the start of f everywhere, and left only a piece");
}

TEST(a_library_goes_by_its_name_without_a_version) {
    assert_true(file_goes_by("libc.so.6", "libc") && file_goes_by("libc-2.31.so", "libc"));
    assert_true(file_goes_by("ld-musl-x86_64.so.1", "libc"));
    assert_true(file_goes_by("libz.so.1.2.13", "libz.so.1") && file_goes_by("sh", "sh"));
    assert_false(file_goes_by("libcap.so.2", "libc") || file_goes_by("libc-client.so", "libc"));
    assert_false(file_goes_by("libz.so.12", "libz.so.1"));
}

TEST(any_name_of_a_function_can_be_written) {
    static const char alphabet[] = "a:/\"*.()[ ,";

    for (int i = 0; i < 20000; i++) {
        CLEANUP(probe_spec_done) ProbeSpec again = {0};
        char path[8] = "/", name[8] = "";

        for (size_t j = 0, n = 1 + random_below(6); j < n; j++) {
            path[j + 1] = alphabet[random_below(i % 2 ? 1 : sizeof(alphabet) - 1)];
            name[j] = alphabet[random_below(sizeof(alphabet) - 1)];
        }
        AUTO_FREE char *text = probe_spec_text(&(ProbeSpec){PROBE_FUNCTION, path}, name);
        assert_int_equal(probe_spec_parse(text, &again, &(Error){0}), 1);
        assert_string_equal(again.path, path);
        assert_string_equal(again.name, name);
        assert_false(probe_spec_is_glob(&again));
    }
}
