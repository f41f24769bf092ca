/* SPDX-License-Identifier: MIT */
#include "perf/event/encoding.h"

#include "unit.h"

TEST(a_value_fills_a_split_field_from_its_lowest_bit) {
    Encoding encoding = {0};
    Field field;

    assert_int_equal(field_parse("config1:1,6-10,44", &field), 0);
    assert_int_equal(field_maximum(field), 0x7f);
    assert_int_equal(field_apply(field, 0x80, &encoding), -ERANGE);
    assert_int_equal(field_apply(field, 0x43, &encoding), 0);
    assert_int_equal(encoding.config[1], UINT64_C(1) << 44 | 1 << 6 | 1 << 1);
    assert_int_equal(encoding.config[0], 0);
}

TEST(any_value_can_be_read_back_from_any_field) {
    for (int run = 0; run < 2000; run++) {
        Field field = {(unsigned)random_below(N_CONFIGS),
                       run == 0 ? UINT64_MAX
                                : (random_u64() | UINT64_C(1) << 63) >> random_below(64)};
        uint64_t value = random_u64() & field_maximum(field), read = 0;
        Encoding encoding = {0};

        assert_int_equal(field_apply(field, value, &encoding), 0);
        assert_int_equal(encoding.config[field.word] & ~field.mask, 0);
        for (int bit = 63; bit >= 0; bit--)
            if (field.mask >> bit & 1)
                read = read << 1 | (encoding.config[field.word] >> bit & 1);
        assert_int_equal(read, value);
    }
}

TEST(formats_that_make_no_sense_are_refused) {
    const char *texts[] = {"",          "config",     "config:",   "config4:0",
                           "config:64", "config:7-3", "config:1-", "attr:0"};

    FOREACH(text, texts, ELEMENTSOF(texts))
        assert_int_equal(field_parse(*text, &(Field){0}), -EINVAL);
}
