/* SPDX-License-Identifier: MIT */
#include "web/render/number.h"

#include <stdlib.h>

#include "unit.h"

static double read_back(char *text, char *end) {
    char *stop;

    *end = '\0';
    double value = strtod(text, &stop);
    assert_ptr_equal(stop, end);
    return value;
}

TEST(numbers_read_back_exactly_or_to_their_digits) {
    static const double divisors[] = {1, 3, 10, 1e3, 1e6, 1e9, 1e9, 1e15, 1e-9, -1e3};
    char text[NUMBER_MAX + 1];

    for (int i = 0; i < 200000; i++) {
        double value = (double)random_below(UINT64_C(2) << random_below(62)) /
                       divisors[random_below(ELEMENTSOF(divisors))];

        assert_true(read_back(text, put_real(text, value)) == value);
        double error = value == 0 ? 0 : read_back(text, put_rounded(text, value, 9)) / value - 1;
        assert_true(error < 6e-9 && error > -6e-9);
    }
    (void)read_back(text, put_real(text, 1.05));
    assert_string_equal(text, "1.05");
    (void)read_back(text, put_rounded(text, 0.9999999, 6));
    assert_string_equal(text, "1");
}
