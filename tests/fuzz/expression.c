/* SPDX-License-Identifier: MIT */
#include <math.h>

#include "fuzz.h"
#include "metrics/expression.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP(expression_done) Expression expression = {0};
    AUTO_FREE char *text = text_of(data, size);
    double inputs[EXPRESSION_STEPS_MAX];

    for (size_t i = 0; i < ELEMENTSOF(inputs); i++)
        inputs[i] = (double)i * 1e100;
    if (expression_parse(text, &expression, &(Error){0}) >= 0)
        assert(!isinf(expression_value(&expression, inputs)));
    return 0;
}
