/* SPDX-License-Identifier: MIT */
#include "web/render/number.h"

static char *put_integer(char *out, uint64_t value) {
    char digits[20], *end = digits + sizeof(digits), *first = end;

    do
        *--first = (char)('0' + value % 10);
    while ((value /= 10) > 0);
    return mempcpy(out, first, (size_t)(end - first));
}

static const uint64_t powers[] = {1,      10,      100,      1000,      10000,
                                  100000, 1000000, 10000000, 100000000, 1000000000};

static char *put_fixed(char *out, uint64_t scaled, int decimals) {
    uint64_t fraction = scaled % powers[decimals];

    out = put_integer(out, scaled / powers[decimals]);
    if (fraction == 0)
        return out;
    char *end = put_integer(out, powers[decimals] + fraction);
    *out = '.';
    while (end[-1] == '0')
        end--;
    return end;
}

/* printf() takes ten times as long, so it gets only the numbers that are rare. */
char *put_rounded(char *out, double value, int digits) {
    int decimals = digits;

    if (value != 0 && !(value >= 0.1 && value < 0x1p53))
        return out + snprintf(out, NUMBER_MAX, "%.*g", digits, value);
    while (decimals > 0 && value >= (double)powers[digits - decimals])
        decimals--;
    return put_fixed(out, (uint64_t)(value * (double)powers[decimals] + 0.5), decimals);
}

char *put_real(char *out, double value) {
    uint64_t billionths = value >= 0 && value < 1e6 ? (uint64_t)(value * 1e9 + 0.5) : 0;

    if ((double)billionths / 1e9 == value)
        return put_fixed(out, billionths, 9);
    if (value >= 0 && value < 0x1p53 && value == (double)(uint64_t)value)
        return put_integer(out, (uint64_t)value);

    int length = snprintf(out, NUMBER_MAX, "%.15g", value);
    return out + (strtod(out, NULL) == value ? length : snprintf(out, NUMBER_MAX, "%.17g", value));
}

char *put_value(char *out, const SnapshotValue *value) {
    return value->kind == VALUE_INTEGER ? put_integer(out, value->integer)
                                        : put_real(out, value->real);
}
