/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/json.h"
#include "cli/screen.h"

/* What `status` and `doctor` share in showing the document of describe_status(). */

#define JSON_FOREACH(element, object, key)                                            \
    for (size_t element##_index = 0;                                                  \
         ((element) = json_array_get(json_object_get(object, key), element##_index)); \
         element##_index++)

/* "" if it is missing or null. */
const char *text_at(const json_t *object, const char *key);

void show_section_head(Screen *screen, const json_t *section);
/* The events whose state is wanted. Neighbours with one cause share it. */
void show_events(Screen *screen, const json_t *section, bool (*wanted)(const char *state));
void show_notes(Screen *screen, const json_t *section);

/* Prints it as it is, or through `show`. Returns the exit status. */
int print_report(const json_t *report, bool as_json,
                 void (*show)(Screen *screen, const json_t *report));
