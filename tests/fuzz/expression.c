/* SPDX-License-Identifier: MIT */
#include <math.h>

#include "fuzz.h"
#include "metrics/formula.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    CLEANUP(formula_done) Formula formula = {0};
    AUTO_FREE char *text = text_of(data, size);
    double inputs[EXPRESSION_NAMES_MAX], values[EXPRESSION_STEPS_MAX];

    for (size_t i = 0; i < ELEMENTSOF(inputs); i++)
        inputs[i] = (double)i * 1e100;
    int step = expression_add(&formula.expression, text, NULL, NULL, &(Error){0});
    if (step < 0 || formula_add_value(&formula, (unsigned)step, "m", "") < 0)
        return 0;
    (void)formula_evaluate(&formula, inputs, values);
    assert(!isinf(values[0]));
    for (size_t i = 1; i < formula.n_outputs; i++)
        assert(values[i] >= 0);
    return 0;
}
