/* SPDX-License-Identifier: MIT */
#include "collectors/resctrl/monitor.h"

#include "base/json.h"
#include "base/loop.h"
#include "collectors/resctrl/placing.h"
#include "collectors/resctrl/visit.h"
#include "sampler/scheduler.h"

#define SCAN_INTERVAL SECOND
/* Other tools hold the lock for a moment. Longer than this, the values miss new threads. */
#define LOCKOUTS_TOLERATED 3

typedef struct Manager {
    Resource resource;
    TAILQ_HEAD(, Monitor) monitors;
    Config *config;
    WorkQueue *queue;
    sd_event_source *timer;
    Placing placing;

    Job job;
    Visit visit;
    bool busy;
    bool scan_due;
    usec_t read_at;
    unsigned features;
    unsigned lockouts;
    bool blind; /* the last scan failed */
    Failure *failure;
} Manager;

static void carry_on(Manager *manager);

static const ResctrlSettings *settings_of(const Monitor *monitor) {
    return monitor->source.settings->own;
}

static bool is_monitored(Placing *placing, const char *name, bool process) {
    TAILQ_EACH(monitor, &CONTAINER_OF(placing, Manager, placing)->monitors, link)
        if (monitor_has_target(monitor, name, process))
            return true;
    return false;
}

/* The shortest of all sections. */
static usec_t time_slice(const Manager *manager) {
    usec_t shortest = 0;

    TAILQ_EACH(monitor, &manager->monitors, link)
        if (settings_of(monitor)->rotate != 0 &&
            (shortest == 0 || settings_of(monitor)->rotate < shortest))
            shortest = settings_of(monitor)->rotate;
    return shortest;
}

static void take_scan(Manager *manager, Scan *scan, usec_t now) {
    size_t reserve = 0;

    manager->features = scan->features;
    manager->blind = scan->failure;
    if (scan->failure) {
        failure_set(&manager->failure, scan->failure);
        return;
    }

    TAILQ_EACH(monitor, &manager->monitors, link)
        reserve = MAX(reserve, (size_t)settings_of(monitor)->reserve_rmids);

    size_t capacity = scan->n_rmids - MIN(scan->n_rmids, reserve), n_rmids = scan->n_rmids;
    int r = placing_take_scan(&manager->placing, scan, now);
    manager->blind = r < 0;
    if (r >= 0)
        tree_decide(&manager->placing.tree, capacity, time_slice(manager), now);

    AUTO_FAILURE Failure *failure =
        r < 0 ? failure_from_errno(r, "placing threads")
        : capacity == 0
            ? failure_new(REASON_BUSY, 0, "remove other tools' groups, or lower reserve_rmids",
                          "other groups leave %zu RMIDs, and reserve_rmids is %zu", n_rmids,
                          reserve)
            : NULL;
    /* A failure of the changes stays until they have been tried again. */
    if (failure || !placing_has_changes(&manager->placing))
        failure_set(&manager->failure, failure);
}

static void take_changes(Manager *manager, const Visit *visit) {
    manager->lockouts = visit->locked_out ? manager->lockouts + 1 : 0;

    AUTO_FAILURE Failure *lockout =
        manager->lockouts <= LOCKOUTS_TOLERATED
            ? NULL
            : failure_new(REASON_BUSY, 0, "find it with lslocks; pmud tries again by itself",
                          "another program keeps resctrl locked");
    if (manager->resource.capacity > 0 && (lockout || !visit->locked_out))
        failure_set(&manager->failure, lockout ? lockout : visit->failure);
    if (lockout || visit->failure)
        placing_mark_strays(visit);
}

static void report(const Manager *manager, Monitor *monitor, bool idle) {
    CLEANUP(event_reports_done) EventReports reports = {0};
    Failure *failure = manager->failure ? manager->failure : monitor->failure;
    Source *source = &monitor->source;
    bool settles = idle && !manager->scan_due && !source->settled;

    if (manager->features != 0)
        monitor_show_states(monitor, &manager->placing.tree);
    report_features(&reports, source->settings, manager->features,
                    monitor->has_values ? EVENT_COUNTING : EVENT_IDLE, NULL);
    report_unassigned(&reports, monitor->unassigned);
    if (failure)
        report_features(&reports, source->settings, manager->features, EVENT_FAILED, failure);

    int changed = event_reports_replace(&monitor->reports, source->events, &reports);
    source_report_series(source, changed < 0 ? changed : monitor->error);
    source->settled |= settles;
    if (changed > 0 || settles)
        source_wants_update(source);
    if (monitor->being_read)
        source_read_done(source, manager->read_at);
    monitor->being_read = false;
}

static void run_visit(Job *job) {
    visit_run(&CONTAINER_OF(job, Manager, job)->visit);
}

static void visit_finished(Job *job) {
    Manager *manager = CONTAINER_OF(job, Manager, job);
    Visit *visit = &manager->visit;
    Interval interval = {visit->read_at - manager->read_at, visit->read_at, time_slice(manager),
                         manager->features, manager->blind || visit->read_error < 0};

    manager->read_at = visit->read_at;
    placing_take_readings(visit);
    TAILQ_EACH(monitor, &manager->monitors, link)
        monitor_sample(monitor, &manager->placing.tree, &interval);
    if (visit_has_changes(visit))
        take_changes(manager, visit);
    placing_take_results(&manager->placing, visit);

    if (visit->scan.config)
        take_scan(manager, &visit->scan, now_usec());
    visit_done(visit);
    manager->busy = false;

    bool idle = !placing_has_changes(&manager->placing);
    TAILQ_EACH(monitor, &manager->monitors, link)
        report(manager, monitor, idle);
    carry_on(manager);
    resource_release(&manager->resource, 1);
}

static int add_workloads(const Manager *manager, Scan *scan) {
    scan->config = manager->visit.config;
    TAILQ_EACH(monitor, &manager->monitors, link)
        TAILQ_EACH(target, &monitor->source.targets->targets, link)
            LIST_EACH(workload, &target->workloads, link) {
                Workload **slot = APPEND(scan->workloads, scan->n_workloads);

                if (!slot)
                    return -ENOMEM;
                *slot = workload_ref(workload);
            }
    return 0;
}

static void submit(Manager *manager, void (*run)(Job *), void (*done)(Job *)) {
    manager->busy = true;
    manager->job = (Job){.run = run, .done = done};
    resource_hold(&manager->resource, 1);
    work_queue_submit(manager->queue, &manager->job);
}

/* Without memory, the timer tries again. */
static void start_visit(Manager *manager, bool scan) {
    Visit *visit = &manager->visit;

    visit->config = config_ref(manager->config);
    TAILQ_EACH(monitor, &manager->monitors, link)
        visit->features |= section_features(monitor->source.settings);
    if (placing_prepare(&manager->placing, visit) < 0 ||
        (scan && add_workloads(manager, &visit->scan) < 0)) {
        visit_done(visit);
        return;
    }

    if (scan)
        manager->scan_due = false;
    TAILQ_EACH(monitor, &manager->monitors, link)
        monitor->being_read = monitor->source.read_state != READ_NONE;
    submit(manager, run_visit, visit_finished);
}

static void run_clearing(Job *job) {
    Manager *manager = CONTAINER_OF(job, Manager, job);

    remove_own_groups(manager->visit.config->sysfs);
    closep(&manager->visit.ownership);
}

static void clearing_finished(Job *job) {
    Manager *manager = CONTAINER_OF(job, Manager, job);

    visit_done(&manager->visit);
    manager->busy = false;
    carry_on(manager);
    resource_release(&manager->resource, 1);
}

/* The caller has a hold on the manager. */
static void carry_on(Manager *manager) {
    bool asked = false;

    if (manager->busy)
        return;
    if (TAILQ_EMPTY(&manager->monitors)) {
        placing_done(&manager->placing);
        tree_done(&manager->placing.tree);
        if (manager->visit.ownership >= 0) {
            manager->visit.config = config_ref(manager->config);
            submit(manager, run_clearing, clearing_finished);
        }
        return;
    }

    TAILQ_EACH(monitor, &manager->monitors, link)
        asked |= monitor->source.read_state != READ_NONE;
    bool changes = placing_has_changes(&manager->placing);
    if (changes || asked || manager->scan_due)
        start_visit(manager, manager->scan_due && !changes);
}

static int on_timer(sd_event_source *timer, uint64_t due, void *userdata) {
    Manager *manager = userdata;

    timer_set(timer, now_usec() + SCAN_INTERVAL);
    manager->scan_due = true;
    carry_on(manager);
    return 0;
}

static json_t *describe_workload(NodePlace place, RmidState state, const Node *lender) {
    return json_pack("{so so so ss so}", "cgroup", json_text(place.cgroup[0] ? place.cgroup : NULL),
                     "process", json_text(place.process), "control_group", json_text(place.control),
                     "state", rmid_state_names[state], "lender",
                     json_text(lender                   ? lender->place.cgroup
                               : state >= RMID_DRAINING ? ROOT_GROUP
                                                        : NULL));
}

static json_t *describe_unused(const Target *target) {
    NodePlace place = {NULL, or_empty(labels_find(target->labels, "cgroup")),
                       labels_find(target->labels, "process")};

    return describe_workload(place, RMID_UNUSED, NULL);
}

static void describe(const Resource *resource, json_t **object) {
    const Manager *manager = (const Manager *)resource;
    json_t *list = json_array();

    TAILQ_EACH(node, &manager->placing.tree.nodes, link)
        if (node_state(node) != RMID_UNUSED)
            json_append(
                &list, describe_workload(node->place, node_state(node),
                                         node_state(node) == RMID_ACTIVE ? NULL : node_host(node)));
    TAILQ_EACH(monitor, &manager->monitors, link)
        TAILQ_EACH(target, &monitor->source.targets->targets, link)
            if (monitored_target_state(target) == RMID_UNUSED)
                json_append(&list, describe_unused(target));
    json_put(object, "workloads", list);
}

static void switch_off(Resource *resource) {
    Manager *manager = (Manager *)resource;

    sd_event_source_unref(manager->timer);
    work_queue_release(manager->queue);
    failure_unref(manager->failure);
    config_unref(manager->config);
}

static int switch_on(Resource *resource, void *argument) {
    const Services *services = services_of(resource);
    Manager *manager = (Manager *)resource;

    TAILQ_INIT(&manager->monitors);
    manager->placing.is_target = is_monitored;
    tree_init(&manager->placing.tree, resource);
    resource->capacity = 0;
    manager->visit.ownership = -1;
    manager->read_at = now_usec();
    manager->queue = work_queue_new();

    int r = manager->queue ? timer_new(sd_event_source_get_event(services->timer), on_timer,
                                       manager, &manager->timer)
                           : -ENOMEM;
    if (r < 0)
        switch_off(resource);
    return r;
}

static void scan_soon(Manager *manager) {
    manager->scan_due = true;
    timer_set(manager->timer, 0);
}

static int discover(const void *driver, Discovery *discovery) {
    const SectionConfig *section = discovery->section;

    if (section_has_targets(section))
        discovery->scan.kinds =
            KIND_BIT(section->cgroups.n > 0 ? WORKLOAD_CGROUP : WORKLOAD_PROCESS);
    return 0;
}

static int prepare(Source *source, Discovery *discovery) {
    static const ResourceKind kind = {"rmids",
                                      sizeof(Manager),
                                      .pooled = true,
                                      .exported = true,
                                      .switch_on = switch_on,
                                      .switch_off = switch_off,
                                      .describe = describe};
    Monitor *monitor = (Monitor *)source;
    Resource *pool = NULL;

    if (monitor->manager || !section_has_targets(discovery->section))
        return 0;
    int r = resource_acquire(&source->services->resources,
                             &(ResourceRequest){&kind, .name = "resctrl:rmids"}, &pool);
    monitor->manager = (Manager *)pool;
    return r;
}

static void join(Monitor *monitor) {
    Manager *manager = monitor->manager;
    Config *config = monitor->source.config;

    if (!monitor->config)
        TAILQ_INSERT_TAIL(&manager->monitors, monitor, link);
    config_set(&monitor->config, config);
    config_set(&manager->config, config);
    monitor->source.settled = false;
    scan_soon(manager);
}

static void leave(Source *source) {
    Monitor *monitor = (Monitor *)source;
    Manager *manager = TAKE_PTR(monitor->manager);

    if (!manager)
        return;
    TAILQ_REMOVE(&manager->monitors, monitor, link);
    monitor_clear(monitor);
    config_unref(TAKE_PTR(monitor->config));
    source_report_series(source, 0);
    source->settled = true;
    monitor->being_read = false;
    if (source->read_state != READ_NONE)
        source_read_done(source, source->read_started_at);
    scan_soon(manager);
    carry_on(manager);
    resource_release(&manager->resource, 1);
}

static void commit(Source *source) {
    Monitor *monitor = (Monitor *)source;

    if (!section_has_targets(source->settings))
        leave(source);
    else if (monitor->config != source->config)
        join(monitor);
}

static bool read_groups(Source *source) {
    Manager *manager = ((Monitor *)source)->manager;

    if (manager)
        carry_on(manager);
    return !manager;
}

const SourceOps resctrl_source = {
    .size = sizeof(Monitor),
    .discover = discover,
    .init = monitor_init,
    .prepare = prepare,
    .commit = commit,
    .read = read_groups,
    .done = leave,
    .targets = {.add_target = monitor_add_target, .remove_target = monitor_remove_target},
};
