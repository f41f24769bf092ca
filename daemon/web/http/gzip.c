/* SPDX-License-Identifier: MIT */
#include "web/http/gzip.h"

#include <isa-l/igzip_lib.h>

#define OUTPUT_STEP ((size_t)16 << 10)

static struct isal_zstream stream;
static uint8_t workspace[ISAL_DEF_LVL1_SMALL];

void gzip_begin(void) {
    isal_deflate_init(&stream);
    stream.gzip_flag = IGZIP_GZIP;
    /* Metrics repeat themselves so much that higher levels gain little. */
    stream.level = 1;
    stream.level_buf = workspace;
    stream.level_buf_size = sizeof(workspace);
}

void gzip_add(Buffer *piece, bool is_last, Buffer *out) {
    out->failed |= piece->failed || piece->length > UINT32_MAX;
    stream.next_in = (uint8_t *)piece->data;
    stream.avail_in = (uint32_t)piece->length;
    stream.end_of_stream = is_last;

    while (!out->failed && buffer_reserve(out, OUTPUT_STEP)) {
        stream.next_out = (uint8_t *)out->data + out->length;
        stream.avail_out = OUTPUT_STEP;
        out->failed |= isal_deflate(&stream) != COMP_OK;
        out->length += OUTPUT_STEP - stream.avail_out;
        if (is_last ? stream.internal_state.state == ZSTATE_END : stream.avail_in == 0)
            return;
    }
}
