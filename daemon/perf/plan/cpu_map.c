/* SPDX-License-Identifier: MIT */
#include "perf/plan/cpu_map.h"

#include "perf/plan/topology.h"
#include "sampler/machine.h"

static int note_skipped(Discovery *discovery, const CpuSet *skipped) {
    AUTO_BUFFER Buffer note = {0};

    if (cpuset_is_empty(skipped))
        return 0;
    cpuset_format(skipped, &note);
    return discovery_note(
        discovery,
        "CPUs %s are isolated or nohz_full, and are skipped; name them in 'cpus' to count there",
        or_empty(buffer_text(&note)));
}

int choose_cpus(Discovery *discovery, bool on_tasks, CpuChoice *ret) {
    const List *named = &discovery->section->cpus;
    const char *sysfs = discovery->config->sysfs;
    CpuSet set = {0};

    *ret = (CpuChoice){.named = named->n > 0,
                       .follows_tasks = on_tasks && discovery->section->processes.n > 0 &&
                                        named->n == 0 && discovery->section->per >= PER_SYSTEM};
    int r = machine_online_cpus(sysfs, &ret->online);
    if (r >= 0)
        r = machine_quiet_cpus(sysfs, &ret->quiet);
    if (!ret->named)
        set = ret->quiet;
    if (r < 0) {
        ret->failure = failure_from_errno(r, "the lists of CPUs in %s/devices/system/cpu", sysfs);
        return 0;
    }

    FOREACH(item, named->items, named->n) {
        CpuSet range = {0};

        (void)cpuset_parse(item->text, &range);
        cpuset_unite(&set, &range);
    }
    cpuset_intersect(&set, &ret->online);
    ret->allowed = ret->named ? set : ret->online;
    if (ret->named)
        return 0;
    cpuset_subtract(&ret->allowed, &set);
    return ret->follows_tasks ? 0 : note_skipped(discovery, &set);
}

static int add_place(CpuMap *cpu_map, int cpu, const char *name, const Label *labels) {
    AUTO_FREE Label *copy = labels_copy(labels);
    Place *place = copy ? APPEND(cpu_map->places, cpu_map->n_places) : NULL;

    if (!place)
        return -ENOMEM;
    *place = (Place){.cpu = cpu, .labels = TAKE_PTR(copy), .sum = cpu_map->n_sums};
    for (const Place *other = place;
         place->sum == cpu_map->n_sums && !labels_find(labels, "cpu") && other > cpu_map->places;
         other--)
        if (labels_compare(other[-1].labels, place->labels) == 0)
            place->sum = other[-1].sum;
    cpu_map->n_sums += place->sum == cpu_map->n_sums;
    (void)snprintf(place->name, sizeof(place->name), "%s", name);
    return 0;
}

static int place_on_cpu(const Topology *topology, Per per, int cpu, CpuMap *cpu_map) {
    LabelBuilder labels = {0};
    char name[16];
    int r = 0;

    if (per == PER_CPU)
        labels_add_number(&labels, LABEL_PLACE, "cpu", cpu);
    else if (per == PER_SOCKET || per == PER_CORE)
        r = topology_add_labels(topology, cpu, &labels);
    else if (per == PER_NUMA_NODE && (r = machine_unit_of(topology->sysfs, cpu, LEVEL_NODE)) >= 0)
        labels_add_number(&labels, LABEL_PLACE, "numa_node", r);
    (void)snprintf(name, sizeof(name), "cpu%d", cpu);
    return r < 0 ? r : add_place(cpu_map, cpu, name, labels.items);
}

static int place_on_cpus(const char *sysfs, const CpuChoice *choice, const CpuSet *cpus,
                         const PlaceRequest *request, CpuMap *cpu_map) {
    Per per = request->per;
    Topology topology = {sysfs};
    bool has_core[CPUS_MAX] = {0};

    int r = per == PER_SOCKET || per == PER_CORE
                ? topology_find(sysfs, &choice->online, per == PER_CORE ? LEVEL_CORE : LEVEL_SOCKET,
                                &topology)
                : 0;
    for (int cpu = cpuset_next(cpus, 0); r >= 0 && cpu >= 0; cpu = cpuset_next(cpus, cpu + 1)) {
        int core =
            request->reach == REACH_SIBLINGS ? machine_first_sibling(sysfs, cpu, LEVEL_CORE) : cpu;

        if (core < 0)
            return core;
        if (!has_core[core])
            r = place_on_cpu(&topology, per, cpu, cpu_map);
        has_core[core] = true;
    }
    return r;
}

/* A piece of hardware that several CPUs share, and the CPU that reads it. */
typedef struct Domain {
    int cpu, socket, number;
} Domain;

static bool all_differ(const Domain *domains, size_t n) {
    for (size_t i = 0; i < n; i++)
        for (size_t j = 0; j < i; j++)
            if (domains[i].socket == domains[j].socket && domains[i].number == domains[j].number)
                return false;
    return true;
}

/* sysfs does not say what a cpumask's CPUs stand for. It is taken to be the largest unit that
 * tells them apart, whose number stays the same when the kernel picks another CPU in it. */
static void number_domains(const char *sysfs, Domain *domains, size_t n) {
    for (Level level = LEVEL_DIE; level <= LEVEL_CORE; level++) {
        bool known = true;

        for (size_t i = 0; i < n && known; i++)
            known = (domains[i].number = machine_unit_of(sysfs, domains[i].cpu, level)) >= 0;
        if (known && all_differ(domains, n))
            return;
    }
    FOREACH(domain, domains, n)
        domain->number = domain->cpu;
}

static bool has_domain(const Domain *domains, size_t n, Domain wanted) {
    FOREACH(domain, domains, n)
        if (domain->socket == wanted.socket &&
            (domain->number < 0 || domain->number == wanted.number))
            return true;
    return false;
}

static int find_domains(const char *sysfs, const CpuSet *cpus, Reach reach, bool merge,
                        Domain **domains, size_t *n) {
    CPUSET_FOREACH(cpu, cpus) {
        Domain found = {cpu, machine_unit_of(sysfs, cpu, LEVEL_SOCKET), -1};

        if (found.socket < 0)
            return found.socket;
        if (reach == REACH_CORE && (found.number = machine_unit_of(sysfs, cpu, LEVEL_CORE)) < 0)
            return found.number;
        if (merge && has_domain(*domains, *n, found))
            continue;

        Domain *domain = APPEND(*domains, *n);
        if (!domain)
            return -ENOMEM;
        *domain = found;
    }
    return 0;
}

static int place_on_domain(const PlaceRequest *request, const Domain *domain, CpuMap *cpu_map) {
    bool on_chip = request->reach != REACH_AS_SYSFS_SAYS;
    const char *socket = on_chip ? "chip" : "socket";
    LabelBuilder labels = {0};
    Per per = request->per;
    char name[32];

    if (per != PER_SYSTEM)
        labels_add_number(&labels, LABEL_PLACE, socket, domain->socket);
    if (per != PER_SYSTEM && per != PER_SOCKET && domain->number >= 0)
        labels_add_number(&labels, LABEL_PLACE, request->reach == REACH_CORE ? "core" : "domain",
                          domain->number);

    if (domain->number >= 0)
        (void)snprintf(name, sizeof(name), "%s%d.%d", socket, domain->socket, domain->number);
    else
        (void)snprintf(name, sizeof(name), "%s%d", socket, domain->socket);
    return add_place(cpu_map, domain->cpu, name, labels.items);
}

/* The last, since other tools take the first, and pinned events disturb those on their CPU. */
static int place_on_device(const CpuSet *readers, CpuMap *cpu_map) {
    int last = -1;

    CPUSET_FOREACH(cpu, readers)
        last = cpu;
    return last < 0 ? 0 : add_place(cpu_map, last, "device", NULL);
}

static int note_quiet_reader(Discovery *discovery, const Domain *domain, bool used) {
    return discovery_note(
        discovery, "Hardware that socket %d shares is read through the isolated CPU %d, %s",
        domain->socket, domain->cpu,
        used ? "since 'cpus' selects that socket"
             : "so it is left out, of sums too; name a CPU of that socket in 'cpus' to count it");
}

/* Shared hardware cannot be split by CPU, so `cpus` selects the sockets that it touches. */
static int place_on_domains(Discovery *discovery, const CpuChoice *choice, const CpuSet *readers,
                            const PlaceRequest *request, CpuMap *cpu_map) {
    const char *sysfs = discovery->config->sysfs;
    AUTO_FREE Domain *domains = NULL, *chosen = NULL;
    size_t n = 0, n_chosen = 0;

    int r = find_domains(sysfs, readers, request->reach, request->per_package, &domains, &n);
    if (r >= 0 && choice->named)
        r = find_domains(sysfs, &choice->allowed, request->reach, true, &chosen, &n_chosen);
    if (r >= 0 && !all_differ(domains, n))
        number_domains(sysfs, domains, n);

    for (size_t i = 0; r >= 0 && i < n; i++) {
        bool quiet = cpuset_has(&choice->quiet, domains[i].cpu);
        bool used = choice->named ? has_domain(chosen, n_chosen, domains[i]) : !quiet;

        if (quiet && (used || !choice->named))
            r = note_quiet_reader(discovery, &domains[i], used);
        if (r >= 0 && used)
            r = place_on_domain(request, &domains[i], cpu_map);
    }
    return r;
}

/* A task's counter can follow it about, unless only some CPUs count, or each has its own series. */
static bool follows_task(const CpuChoice *choice, const PlaceRequest *request) {
    CpuSet uncovered = {0};

    if (request->pmu && request->pmu->has_cpus) {
        uncovered = choice->online;
        cpuset_subtract(&uncovered, &request->pmu->cpus);
    }
    return choice->follows_tasks && request->per >= PER_SYSTEM && cpuset_is_empty(&uncovered);
}

int place_events(Discovery *discovery, const CpuChoice *choice, const PlaceRequest *request,
                 CpuMap *cpu_map) {
    const Pmu *pmu = request->pmu;
    bool has_cpumask = pmu && pmu->has_cpumask;
    CpuSet cpus = has_cpumask ? choice->online : choice->allowed;
    int r = 0;

    if (choice->failure) {
        cpu_map->failure = failure_ref(choice->failure);
        return 0;
    }
    if (pmu && (pmu->has_cpumask || pmu->has_cpus))
        cpuset_intersect(&cpus, &pmu->cpus);

    if (request->reach == REACH_DEVICE)
        r = place_on_device(&cpus, cpu_map);
    else if (follows_task(choice, request))
        r = add_place(cpu_map, -1, "task", NULL);
    else if (has_cpumask || request->per_package)
        r = place_on_domains(discovery, choice, &cpus, request, cpu_map);
    else
        r = place_on_cpus(discovery->config->sysfs, choice, &cpus, request, cpu_map);

    if (r < 0 && r != -ENOMEM)
        cpu_map->failure = failure_from_errno(r, "the CPUs' topology in %s/devices/system/cpu",
                                              discovery->config->sysfs);
    return r == -ENOMEM ? r : 0;
}

void cpu_map_free(CpuMap *cpu_map) {
    FOREACH(place, cpu_map->places, cpu_map->n_places)
        free(place->labels);
    free(cpu_map->places);
    free(cpu_map->key);
    failure_unref(cpu_map->failure);
    free(cpu_map);
}
