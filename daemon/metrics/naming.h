/* SPDX-License-Identifier: MIT */
#pragma once

/* How metrics and their units are spelled. Pure. */

/* pmud_SECTION_EVENT[_UNIT], in lower case, with one _ for each run of other characters. It lacks
 * the _total that a counter is rendered with. The caller frees it; NULL without memory. */
char *metric_name(const char *section, const char *event, const char *unit);

/* The base unit for one that a driver names, and the scale that gives values in it. An unknown
 * unit is returned as it is; NULL or "" gives NULL. */
const char *base_unit(const char *unit, double *scale);
