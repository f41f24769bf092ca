/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/buffer.h"

/* Compresses one gzip file at a time, from pieces. A process has one compressor. */

/* Gives up on the file before, if that has not ended. */
void gzip_begin(void);
/* Appends the compressed bytes that are ready. After the last piece, that is all of them. */
void gzip_add(Buffer *piece, bool is_last, Buffer *out);
