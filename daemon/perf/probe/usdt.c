/* SPDX-License-Identifier: MIT */
/* The sites of USDT probes, from the notes that <sys/sdt.h> leaves. */
#include "perf/probe/sites.h"

#define NOTE_STAPSDT 3

typedef struct Search {
    const ElfFile *file;
    const SiteQuery *query;
    const GElf_Shdr *base; /* .stapsdt.base, or NULL */
    ProbeSites *sites;
} Search;

static uint64_t read_address(const char *bytes, size_t size) {
    uint64_t wide;
    uint32_t narrow;

    memcpy(size == sizeof(wide) ? (void *)&wide : (void *)&narrow, bytes, size);
    return size == sizeof(wide) ? wide : narrow;
}

/* A note holds three addresses (the probe, .stapsdt.base, the semaphore), then provider, name and
 * arguments. If the base has moved since linking, as prelink did, the others have moved with it. */
static int add_note(const char *note, size_t length, void *userdata) {
    const Search *search = userdata;
    size_t size = search->file->header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4;

    if (length <= 3 * size || note[length - 1] != '\0')
        return 0;
    const char *provider = note + 3 * size, *probe = provider + strlen(provider) + 1;
    if (probe == note + length)
        return 0;
    const char *arguments = probe + strlen(probe) + 1;
    AUTO_FREE char *name = format_text("%s:%s", provider, probe);
    if (!name)
        return -ENOMEM;

    uint64_t address = read_address(note, size), semaphore = read_address(note + 2 * size, size);
    uint64_t shift = search->base ? search->base->sh_addr - read_address(note + size, size) : 0;
    /* The linker leaves 0 for a probe in code that it has discarded. */
    if (address == 0 || !site_query_matches(search->query, name))
        return 0;

    ProbeSite *site = probe_sites_add(search->sites, search->file, name, address + shift);
    if (!site)
        return -ENOMEM;
    if (!site->obstacle && semaphore != 0 &&
        (!elf_file_offset(search->file, semaphore + shift, PF_W, &site->semaphore) ||
         site->semaphore > UINT32_MAX))
        site->obstacle = "its semaphore is not in the file's data, so the kernel cannot raise it";
    return set_text(&site->arguments, arguments < note + length ? arguments : "");
}

int find_usdt_sites(const ElfFile *file, const SiteQuery *query, ProbeSites *sites) {
    GElf_Shdr base;
    Search search = {file, query, elf_file_section(file, ".stapsdt.base", 0, &base) ? &base : NULL,
                     sites};

    int r = elf_file_visit_notes(file, ".note.stapsdt", NOTE_STAPSDT, add_note, &search);
    sites->architecture = elf_file_architecture(file);
    probe_sites_sort(sites);
    return r;
}
