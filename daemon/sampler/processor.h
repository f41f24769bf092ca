/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/macro.h"

/* Which processor the machine has, from PROCFS/cpuinfo. For worker threads. */

#define PROCESSOR_ID_MAX 64

/* As perf spells it, where cpuinfo tells as much: GenuineIntel-6-8F-8, Arm's MIDR
 * 0x00000000410fd491, POWER's PVR 0x004e1202, or IBM,3931. "unknown" on any other machine. */
void processor_identify(const char *procfs, char ret[static PROCESSOR_ID_MAX]);

/* Whether it is the one that perf's strcmp_cpuid_str() asks for. On Arm a later revision will do.
 */
bool processor_matches(const char *id, const char *wanted);

/* The frequency of x86's time stamp counter, or of Arm's system counter. 0 if it is not known. */
double processor_reference_hertz(const char *procfs);
