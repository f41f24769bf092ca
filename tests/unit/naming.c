/* SPDX-License-Identifier: MIT */
#include "metrics/naming.h"

#include "base/text.h"
#include "unit.h"
#include "web/render/view.h"

static void check_name(const char *section, const char *event, const char *unit,
                       const char *expected) {
    AUTO_FREE char *name = metric_name(section, event, unit);

    assert_string_equal(name, expected);
}

TEST(metric_names_follow_one_rule) {
    check_name("soft:My-App", "sched:sched_switch", NULL, "pmud_soft_my_app_sched_sched_switch");
    check_name("perf", "uncore_imc/cas_count_read", "bytes",
               "pmud_perf_uncore_imc_cas_count_read_bytes");
    check_name("cpu", "--A..b__", NULL, "pmud_cpu_a_b");
    check_name("soft", "sent_bytes_total", "bytes", "pmud_soft_sent_bytes");
}

TEST(a_drivers_rounded_scale_gives_whole_bytes) {
    double scale = 6.103515625e-5;

    assert_string_equal(base_unit("MiB", &scale), "bytes");
    assert_true(scale == 64);
    scale = 3.814697266e-6;
    (void)base_unit("MiB", &scale);
    assert_true(scale == 4);
}

static char *random_label(char *text, size_t size) {
    static const char awkward[] = "\xef\xbf\xbd\xff\xc3\xa4\"\\\nnf";
    AUTO_BUFFER Buffer valid = {0};
    Buffer rendered = {0};

    memset(text, 0, size);
    for (size_t i = random_below(size); i-- > 0;)
        text[i] = awkward[random_below(sizeof(awkward) - 1)];
    buffer_add_utf8(&valid, text);
    put_escaped(buffer_text(&valid), "\\\n\"", &rendered);
    return buffer_take(&rendered);
}

TEST(different_texts_give_different_valid_labels) {
    for (int run = 0; run < 50000; run++) {
        char a[6], b[6];
        AUTO_FREE char *x = random_label(a, sizeof(a)), *y = random_label(b, sizeof(b));

        assert_int_equal(streq(x, y), streq(a, b));
        assert_null(strchr(x, '\n'));
        for (const char *p = x; *p; p += utf8_length(p))
            assert_true(utf8_length(p) > 0);
    }
}
