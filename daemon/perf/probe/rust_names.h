/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/text.h"

/* Appends the path of a Rust function, without its hash and its instance's types. It takes both of
 * Rust's manglings, which no shared library of a distribution reads. After false, what has been
 * appended means nothing. Pure. */
bool rust_demangle(const char *stem, Buffer *out);
