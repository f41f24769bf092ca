/* SPDX-License-Identifier: MIT */
#include "sampler/source.h"

#include "base/loop.h"

int discovery_note(Discovery *discovery, const char *format, ...) {
    char note[1024];

    FORMAT_ARGUMENTS(note, format);
    return strings_contain(&discovery->notes, note) ? 0 : strings_add(&discovery->notes, note);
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
    if (event_report_set_error(&source->trouble, error, "keeping its series"))
        source_wants_update(source);
}
