/* SPDX-License-Identifier: MIT */
#include "cli/screen.h"

#include <math.h>

#include "base/text.h"

Screen screen_new(void) {
    return (Screen){.has_colour = isatty(STDOUT_FILENO) && !or_empty(getenv("NO_COLOR"))[0] &&
                                  !streq(or_empty(getenv("TERM")), "dumb")};
}

void screen_done(Screen *screen) {
    buffer_done(&screen->text);
}

void screen_end_line(Screen *screen) {
    buffer_putc(&screen->text, '\n');
    screen->column = 0;
}

void screen_move(Screen *screen, size_t column) {
    if (screen->column > 0 && screen->column >= column)
        screen_end_line(screen);
    buffer_printf(&screen->text, "%*s", (int)(column - screen->column), "");
    screen->column = column;
}

static void put_word(Screen *screen, size_t indent, const char *word, const char *end) {
    while (word < end) {
        size_t length = utf8_length(word);
        bool printable = utf8_is_printable(word);

        if (screen->column >= SCREEN_WIDTH)
            screen_move(screen, indent);
        buffer_add(&screen->text, printable ? word : "?", printable ? length : 1);
        screen->column++;
        word += MAX(length, 1);
    }
}

void screen_write(Screen *screen, size_t indent, Colour colour, const char *format, ...) {
    static const char *const codes[] = {
        [BOLD] = "1", [DIM] = "2", [RED] = "31", [GREEN] = "32", [YELLOW] = "33"};
    bool coloured = screen->has_colour && colour != PLAIN;
    AUTO_BUFFER Buffer text = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    screen->text.failed |= !buffer_text(&text);

    if (coloured)
        buffer_printf(&screen->text, "\033[%sm", codes[colour]);
    for (const char *word = or_empty(buffer_text(&text)), *end; *word; word = end) {
        size_t spaces = strspn(word, " ");

        end = strchrnul(word + spaces, ' ');
        if (screen->column > indent && screen->column + (size_t)(end - word) > SCREEN_WIDTH) {
            screen_move(screen, indent);
            word += spaces;
        }
        put_word(screen, indent, word, end);
    }
    if (coloured)
        buffer_puts(&screen->text, "\033[0m");
}

void format_amount(char *text, size_t size, double amount, const char *unit, const char *suffix) {
    static const char *const symbols[][2] = {{"bytes", "B"}, {"seconds", "s"}, {"joules", "J"},
                                             {"watts", "W"}, {"hertz", "Hz"},  {"celsius", "C"}};
    static const char *const prefixes[] = {"n", "u", "m", "", "k", "M", "G", "T", "P", "E"};
    const char *const *plain = prefixes + 3, *const *prefix = plain;

    unit = or_empty(unit);
    FOREACH(symbol, symbols, ELEMENTSOF(symbols))
        if (streq(unit, (*symbol)[0]))
            unit = (*symbol)[1];

    for (; fabs(amount) >= 999.5 && prefix < prefixes + ELEMENTSOF(prefixes) - 1; prefix++)
        amount /= 1000;
    for (; streq(unit, "s") && amount != 0 && fabs(amount) < 0.9995 && prefix > prefixes; prefix--)
        amount *= 1000;
    (void)snprintf(text, size, "%.3g%s%s%.8s%s", amount, prefix != plain || unit[0] ? " " : "",
                   *prefix, unit, suffix);
}

Colour state_colour(const char *state) {
    if (in_list((const char *const[]){"up", "counting", NULL}, state))
        return GREEN;
    if (streq(state, "failed"))
        return RED;
    return streq(state, "absent") || streq(state, "idle") ? DIM : YELLOW;
}
