/* SPDX-License-Identifier: MIT */
#include "sampler/source.h"

#include <errno.h>

#include "base/timer.h"

int discovery_note(Discovery *discovery, const char *format, ...) {
    AUTO_BUFFER Buffer note = {0};
    va_list arguments;

    va_start(arguments, format);
    buffer_vprintf(&note, format, arguments);
    va_end(arguments);
    if (!buffer_text(&note))
        return -ENOMEM;
    return strings_contain(&discovery->notes, note.data)
               ? 0
               : strings_add(&discovery->notes, note.data);
}

void source_wants_update(Source *source) {
    if (!source->needs_update)
        timer_set(source->services->timer, 0);
    source->needs_update = true;
}

void source_wants_discovery(Source *source, usec_t when) {
    if (when >= source->discovery_due)
        return;
    source->discovery_due = when;
    timer_set(source->services->timer, 0);
}

void source_report_series(Source *source, int error) {
    CLEANUP(failure_unrefp)
    Failure *failure = error < 0 ? explain_series_failure(error, "keeping its series") : NULL;

    if (!failure != !source->trouble.failure)
        source_wants_update(source);
    event_report_set(&source->trouble, failure ? EVENT_FAILED : EVENT_NONE, failure);
}
