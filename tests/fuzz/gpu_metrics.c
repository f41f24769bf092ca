/* SPDX-License-Identifier: MIT */
#include "collectors/amdgpu/table.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    (void)gpu_table_parse(data, size, &(GpuTable){0});
    return 0;
}
