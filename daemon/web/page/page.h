/* SPDX-License-Identifier: MIT */
#pragma once

#include <stddef.h>

/* The live page's files, compiled in. */

typedef struct PageFile {
    const char *type;
    const char *text;
} PageFile;

extern const PageFile page_html, page_script, page_style;
