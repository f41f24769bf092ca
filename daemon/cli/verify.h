/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/json.h"
#include "cli/screen.h"
#include "cli/trial.h"

/* `doctor --verify`: compares what a trial counts with loads of known size. */

/* Before the trial: gives each CPU its own series, so that other CPUs' work stays out. */
void verify_configure(Config *config);

/* Returns an object with "machine" and "counters". */
int verify_counters(Trial *trial, json_t **ret);

bool verification_has_failed(const json_t *verification);
void show_verification(Screen *screen, const json_t *verification);
