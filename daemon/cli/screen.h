/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/buffer.h"

/* Text for people: 80 columns, and colour only on a terminal. */

#define SCREEN_WIDTH 80

typedef enum Colour {
    PLAIN,
    BOLD,
    DIM,
    RED,
    GREEN,
    YELLOW
} Colour;

/* Start from screen_new(). */
typedef struct Screen {
    Buffer text;
    size_t column;
    bool has_colour;
} Screen;

Screen screen_new(void);
void screen_done(Screen *screen);

/* Writes from the current column, and wraps to column `indent`. Control characters become '?'. */
void screen_write(Screen *screen, size_t indent, Colour colour, const char *format, ...) PRINTF(4);
/* Moves to the column. If the cursor has reached it already, this starts a new line. */
void screen_move(Screen *screen, size_t column);
void screen_end_line(Screen *screen);

/* Formats as in "1.25 GB" or "980 k", followed by the suffix. `unit` is a metric's, or NULL. */
void format_amount(char *text, size_t size, double amount, const char *unit, const char *suffix);
Colour state_colour(const char *state);
