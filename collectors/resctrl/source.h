/* SPDX-License-Identifier: MIT */
#pragma once

#include "sampler/collector.h"

/* The source of a [resctrl] section that has targets. In any other it does nothing. */
extern const SourceOps resctrl_source;
