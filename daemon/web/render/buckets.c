/* SPDX-License-Identifier: MIT */
#include "web/render/buckets.h"

/* The index of the bin that ends at a power of 2. */
static int index_of_bound(double bound) {
    uint64_t bits;

    memcpy(&bits, &bound, sizeof(bits));
    return ((int)(bits >> 52) - 1023) * BINS_PER_DOUBLING;
}

static void sum_bins(const SnapshotFamily *family, const uint64_t *bins, uint64_t zeros,
                     uint64_t *ret) {
    double bound = family->buckets.first;
    uint64_t count = zeros;
    uint32_t bin = 0;

    for (size_t i = 0; i < family->buckets.n; i++) {
        int64_t last = i + 1 < family->buckets.n ? index_of_bound(bound) : INT64_MAX;

        while (bin < family->bins_per_series && (int64_t)family->lowest_index + bin <= last)
            count += bins[bin++];
        ret[i] = count;
        bound *= family->buckets.factor;
    }
}

bool read_classic(const View *view, const SnapshotFamily *family, size_t i, ClassicHistogram *ret) {
    const SnapshotValue *values = view_values(view, family, i);

    if (values->kind == VALUE_ABSENT)
        return false;
    if (family->buckets.native)
        sum_bins(family, view_bins(view, family, i), values[NATIVE_ZEROS].integer, ret->counts);
    else
        memcpy(ret->counts, view_bins(view, family, i), family->buckets.n * sizeof(uint64_t));
    ret->sum = values[family->buckets.native ? NATIVE_SUM : 0];
    return true;
}

/* With the fewest digits that give the same number back. */
static char *put_with_exponent(char *out, double value) {
    int length = 0;

    for (int decimals = 0; decimals <= 16; decimals++) {
        length = snprintf(out, NUMBER_MAX, "%.*e", decimals, value);
        if (strtod(out, NULL) == value)
            break;
    }
    return out + length;
}

/* OpenMetrics wants a whole number spelled with a point. From protobuf, Prometheus spells those
 * from a million on with an exponent, and buckets add up over hosts only if text does the same. The
 * labels of peaks were released without one. */
void spell_bounds(Buckets buckets, char (*texts)[NUMBER_MAX]) {
    double bound = buckets.first;

    for (size_t i = 0; i + 1 < buckets.n; i++) {
        char *text = texts[i];
        char *end =
            buckets.native && bound >= 1e6 ? put_with_exponent(text, bound) : put_real(text, bound);

        *end = '\0';
        if (!strpbrk(text, ".e"))
            (void)stpcpy(end, ".0");
        bound *= buckets.factor;
    }
    (void)stpcpy(texts[buckets.n - 1], "+Inf");
}
