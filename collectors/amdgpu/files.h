/* SPDX-License-Identifier: MIT */
#pragma once

#include "sampler/file_source.h"

/* What GPUs tell through files: which there are, and the link counts of the newer ones. */

extern const FileDriver amdgpu_files;

/* Whether it is one of the events that come from gpu_metrics. */
bool amdgpu_is_file_event(const char *name);
bool amdgpu_matches_file_event(const char *pattern);
