/* SPDX-License-Identifier: MIT */
#include "perf/probe/sites.h"

ProbeSite *probe_sites_add(ProbeSites *sites, const ElfFile *file, const char *name,
                           uint64_t address) {
    AUTO_FREE char *copy = strdup(name);
    ProbeSite *site = copy ? APPEND(sites->items, sites->n) : NULL;

    if (!site)
        return NULL;
    site->name = TAKE_PTR(copy);
    if (!elf_file_offset(file, address, PF_X, &site->offset))
        site->obstacle = "its address is not in the file's code";
    return site;
}

static int compare_sites(const void *a, const void *b) {
    const ProbeSite *x = a, *y = b;
    int order = strcmp(x->name, y->name);

    return order != 0 ? order : (x->offset > y->offset) - (x->offset < y->offset);
}

static void site_done(ProbeSite *site) {
    free(site->name);
    free(site->arguments);
    free(site->folded);
}

void probe_sites_sort(ProbeSites *sites) {
    size_t kept = 0;

    SORT(sites->items, sites->n, compare_sites);
    FOREACH(site, sites->items, sites->n)
        if (kept > 0 && compare_sites(site, &sites->items[kept - 1]) == 0)
            site_done(site);
        else
            sites->items[kept++] = *site;
    sites->n = kept;
}

size_t probe_sites_run(const ProbeSites *sites, size_t i) {
    size_t n = 1;

    while (i + n < sites->n && streq(sites->items[i + n].name, sites->items[i].name))
        n++;
    return n;
}

void probe_sites_done(ProbeSites *sites) {
    FOREACH(site, sites->items, sites->n)
        site_done(site);
    free(sites->items);
    *sites = (ProbeSites){0};
}
