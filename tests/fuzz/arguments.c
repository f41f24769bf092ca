/* SPDX-License-Identifier: MIT */
#include "perf/probe/arguments.h"

#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static const unsigned n_registers[] = {[ARCHITECTURE_X86_64] = 21,
                                           [ARCHITECTURE_ARM64] = 32,
                                           [ARCHITECTURE_PPC64LE] = 32,
                                           [ARCHITECTURE_S390X] = 19};
    AUTO_FREE char *text = text_of(data, size);
    ProbeArgument arguments[PROBE_ARGUMENTS_MAX];

    for (Architecture architecture = 0; architecture <= ARCHITECTURE_S390X; architecture++) {
        size_t n = usdt_arguments(architecture, text, arguments);

        FOREACH(argument, arguments, n) {
            assert((argument->kind == ARGUMENT_UNKNOWN) == (argument->obstacle != NULL));
            assert(argument->obstacle ||
                   (argument->size <= 8 && __builtin_popcount(argument->size) == 1 &&
                    argument->register_offset < 8 * n_registers[architecture]));
        }
    }
    return 0;
}
