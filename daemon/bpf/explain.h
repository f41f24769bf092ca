/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/failure.h"

#define LIBBPF_FILE "libbpf.so.1"

/* Why programs or maps could not be loaded. -ENOPKG is a build without BPF. Pure. */
Failure *explain_bpf_failure(int error);
