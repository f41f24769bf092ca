/* SPDX-License-Identifier: MIT */
#pragma once

#include "sampler/source.h"

/* NULL-terminated. */
extern const Collector *const collectors[];
