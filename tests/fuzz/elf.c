/* SPDX-License-Identifier: MIT */
#include "base/file.h"
#include "fuzz.h"
#include "perf/probe/sites.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_CLOSE int fd = sealed_file("elf", data, size);
    CLEANUP(elf_file_done) ElfFile file = {0};
    AUTO_FAILURE Failure *failure = elf_file_open(&file, fd, "elf", false);

    for (int usdt = false; !failure && usdt <= true; usdt++) {
        CLEANUP(probe_sites_done) ProbeSites sites = {0};
        DebugFile debug = {-1};
        SiteQuery query = {"*", true, .debug = &debug, .path = "/elf"};

        (void)(usdt ? find_usdt_sites : find_function_sites)(&file, &query, &sites);
        closep(&debug.fd);
        FOREACH(site, sites.items, sites.n)
            assert(site->obstacle || site->offset < size);
    }
    return 0;
}
