/* SPDX-License-Identifier: MIT */
#include "base/file.h"
#include "fuzz.h"
#include "perf/probe/executable.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_CLOSE int fd = sealed_file("elf", data, size);

    for (int usdt = false; usdt <= true; usdt++) {
        CLEANUP(probe_sites_done) ProbeSites sites = {0};

        failure_unref(find_probe_sites(fd, "elf", usdt, "*", &sites));
        FOREACH(site, sites.items, sites.n)
            assert(site->obstacle || site->offset < size);
    }
    return 0;
}
