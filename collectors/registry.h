/* SPDX-License-Identifier: MIT */
#pragma once

#include "sampler/collector.h"

/* NULL-terminated. */
extern const Collector *const collectors[];
