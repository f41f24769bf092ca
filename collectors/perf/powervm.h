/* SPDX-License-Identifier: MIT */
#pragma once

#include "perf/plan/driver.h"

/* hv_24x7 and hv_gpci, through which a PowerVM partition asks the hypervisor for counts. */

/* Does nothing to the events of other PMUs. */
void powervm_complete(Draft *draft);
unsigned powervm_range_of(const Pmu *pmu, const char *term);
