/* SPDX-License-Identifier: MIT */
#include "base/index.h"

#include <stdio.h>

#include "unit.h"

TEST(the_next_key_is_the_least_that_is_greater) {
    char texts[300][4];
    IndexKey keys[ELEMENTSOF(texts)], *next = NULL;
    bool is_in[ELEMENTSOF(texts)];
    Index index = {0};

    assert_null(index_next(&index, NULL));
    for (unsigned i = 0; i < ELEMENTSOF(texts); i++) {
        (void)snprintf(texts[i], sizeof(texts[i]), "%03u", i);
        keys[i].text = texts[i];
        is_in[i] = random_below(2) && index_add(&index, &keys[i]) == 0;
    }
    for (size_t i = ELEMENTSOF(texts); i-- > 0;) {
        assert_ptr_equal(index_next(&index, texts[i]), next);
        if (is_in[i])
            next = &keys[i];
    }
    assert_non_null(next);
    assert_ptr_equal(index_next(&index, NULL), next);
    index_done(&index);
}
