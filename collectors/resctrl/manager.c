/* SPDX-License-Identifier: MIT */
#include "collectors/resctrl/manager.h"

#include <errno.h>

#include "base/json.h"
#include "base/timer.h"
#include "collectors/resctrl/changes.h"
#include "collectors/resctrl/placing.h"
#include "sampler/section.h"

#define SCAN_INTERVAL SECOND
/* Other tools hold the lock for a moment. Longer than this, the values miss new threads. */
#define LOCKOUTS_TOLERATED 3

struct Manager {
    Resource resource;
    TAILQ_HEAD(, Member) members;
    Config *config;
    WorkQueue *queue;
    sd_event_source *timer;
    Tree tree;
    Placing placing;

    Job job;
    Visit visit;
    bool busy;
    bool scan_due;
    bool members_changed; /* since the scan under way began */
    usec_t read_at;
    unsigned features;
    unsigned lockouts;
    bool blind; /* the last scan failed */
    Failure *failure;
};

static void carry_on(Manager *manager);

static bool is_monitored(const char *name, bool process, void *userdata) {
    const Member *member;

    TAILQ_FOREACH(member, &((Manager *)userdata)->members, link)
        if (targets_contain(&member->targets, name, process))
            return true;
    return false;
}

/* The shortest of all sections. */
static usec_t slice_length(const Manager *manager) {
    const Member *member;
    usec_t turn = 0;

    TAILQ_FOREACH(member, &manager->members, link)
        if (member->settings->rotate != 0 && (turn == 0 || member->settings->rotate < turn))
            turn = member->settings->rotate;
    return turn;
}

static void take_scan(Manager *manager, Scan *scan, usec_t now) {
    const ScanPart *part = scan->parts;
    size_t reserve = 0;
    Member *member;

    manager->features = scan->features;
    manager->blind = scan->failure;
    if (scan->failure) {
        failure_set(&manager->failure, scan->failure);
        return;
    }

    TAILQ_FOREACH(member, &manager->members, link) {
        targets_update(&member->targets, &(part++)->scan, now);
        reserve = MAX(reserve, (size_t)member->settings->reserve_rmids);
    }

    size_t capacity = scan->n_rmids - MIN(scan->n_rmids, reserve), n_rmids = scan->n_rmids;
    int r = placing_take_scan(&manager->placing, &manager->tree, scan, is_monitored, manager, now);
    manager->blind = r < 0;
    if (r >= 0)
        tree_decide(&manager->tree, capacity, slice_length(manager), now);

    CLEANUP(failure_unrefp)
    Failure *failure =
        r < 0 ? failure_from_errno(r, "placing threads")
        : capacity == 0
            ? failure_new(REASON_BUSY, 0, "remove other tools' groups, or lower reserve_rmids",
                          "other groups leave %zu RMIDs, and reserve_rmids is %zu", n_rmids,
                          reserve)
            : NULL;
    /* A failure of the changes stays until they have been tried again. */
    if (failure || !placing_has_changes(&manager->placing, &manager->tree))
        failure_set(&manager->failure, failure);
}

static void take_changes(Manager *manager, const Visit *visit) {
    manager->lockouts = visit->locked_out ? manager->lockouts + 1 : 0;

    CLEANUP(failure_unrefp)
    Failure *lockout =
        manager->lockouts <= LOCKOUTS_TOLERATED
            ? NULL
            : failure_new(REASON_BUSY, 0, "find it with lslocks; pmud tries again by itself",
                          "another program keeps resctrl locked");
    if (manager->resource.capacity > 0 && (lockout || !visit->locked_out))
        failure_set(&manager->failure, lockout ? lockout : visit->failure);
    if (lockout || visit->failure)
        placing_mark_strays(&manager->tree, visit);
}

static void report(const Manager *manager, Member *member, bool idle) {
    CLEANUP(readout_done) Readout readout = {0};
    Source *source = member->source;
    bool news = idle && !manager->scan_due && !TAKE(member->served, true);

    targets_show_states(&member->targets, &manager->tree);
    vote_features(&readout, member->settings, manager->features,
                  member->targets.has_values ? EVENT_COUNTING : EVENT_IDLE, NULL);
    if (manager->failure || member->targets.failure)
        vote_features(&readout, member->settings, manager->features, EVENT_FAILED,
                      manager->failure ? manager->failure : member->targets.failure);
    if (ballot_replace(&member->ballot, &source->section->events, &readout) || news)
        source_wants_update(source);

    member->asked.now = manager->read_at;
    if (TAKE(member->being_read, false))
        source_sampled(source, &member->asked);
}

static void run_visit(Job *job) {
    visit_run(&CONTAINER_OF(job, Manager, job)->visit);
}

static void visit_finished(Job *job) {
    Manager *manager = CONTAINER_OF(job, Manager, job);
    Visit *visit = &manager->visit;
    Interval interval = {visit->read_at - TAKE(manager->read_at, visit->read_at), visit->read_at,
                         slice_length(manager), manager->features,
                         manager->blind || visit->read_error < 0};
    Member *member;

    placing_take_readings(visit);
    TAILQ_FOREACH(member, &manager->members, link)
        targets_account(&member->targets, &manager->tree, &interval);
    if (visit_has_changes(visit))
        take_changes(manager, visit);
    placing_take_results(&manager->placing, &manager->tree, visit);

    if (visit->scan.n_parts > 0 && !manager->members_changed)
        take_scan(manager, &visit->scan, now_usec());
    visit_done(visit);
    manager->busy = false;

    bool idle = !placing_has_changes(&manager->placing, &manager->tree);
    TAILQ_FOREACH(member, &manager->members, link)
        report(manager, member, idle);
    carry_on(manager);
    resource_release(&manager->resource, 1);
}

static int add_scan_parts(const Manager *manager, Scan *scan) {
    const Member *member;

    TAILQ_FOREACH(member, &manager->members, link) {
        ScanPart *part = APPEND(scan->parts, scan->n_parts);

        if (!part)
            return -ENOMEM;
        *part = (ScanPart){config_ref(member->config), member->settings};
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
    Member *member;

    visit->config = config_ref(manager->config);
    TAILQ_FOREACH(member, &manager->members, link)
        visit->features |= section_features(member->settings);
    if (placing_prepare(&manager->placing, &manager->tree, visit) < 0 ||
        (scan && add_scan_parts(manager, &visit->scan) < 0)) {
        visit_done(visit);
        return;
    }

    if (scan)
        manager->scan_due = manager->members_changed = false;
    TAILQ_FOREACH(member, &manager->members, link)
        member->being_read = member->source->sampling_since != 0;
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
    const Member *member;
    bool asked = false;

    if (manager->busy)
        return;
    if (TAILQ_EMPTY(&manager->members)) {
        placing_done(&manager->placing);
        tree_done(&manager->tree);
        if (manager->visit.ownership >= 0) {
            manager->visit.config = config_ref(manager->config);
            submit(manager, run_clearing, clearing_finished);
        }
        return;
    }

    TAILQ_FOREACH(member, &manager->members, link)
        asked |= member->source->sampling_since != 0;
    bool changes = placing_has_changes(&manager->placing, &manager->tree);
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
                     "state", rmid_state_name(state), "lender",
                     json_text(lender                   ? lender->place.cgroup
                               : state >= RMID_DRAINING ? ROOT_GROUP
                                                        : NULL));
}

static void describe_unused(const char *name, bool process, void *list) {
    json_append(list,
                describe_workload((NodePlace){NULL, process ? "" : name, process ? name : NULL},
                                  RMID_UNUSED, NULL));
}

static void describe(const Resource *resource, json_t **object) {
    const Manager *manager = (const Manager *)resource;
    json_t *list = json_array();
    const Member *member;
    Node *node;

    TAILQ_FOREACH(node, &manager->tree.nodes, link)
        if (node_state(node) != RMID_UNUSED)
            json_append(
                &list, describe_workload(node->place, node_state(node),
                                         node_state(node) == RMID_ACTIVE ? NULL : node_host(node)));
    TAILQ_FOREACH(member, &manager->members, link)
        targets_visit_unused(&member->targets, describe_unused, &list);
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
    const Services *services = argument;
    Manager *manager = (Manager *)resource;

    TAILQ_INIT(&manager->members);
    tree_init(&manager->tree, resource);
    resource->capacity = 0;
    manager->visit.ownership = -1;
    manager->read_at = now_usec();
    manager->queue = work_queue_new(services->workers);

    int r = manager->queue ? timer_new(sd_event_source_get_event(services->timer), on_timer,
                                       manager, &manager->timer)
                           : -ENOMEM;
    if (r < 0)
        switch_off(resource);
    return r;
}

static void scan_soon(Manager *manager) {
    manager->members_changed = manager->scan_due = true;
    timer_set(manager->timer, 0);
}

int member_join(Member *member, Source *source) {
    static const ResourceKind kind = {"rmids",
                                      sizeof(Manager),
                                      .pooled = true,
                                      .exported = true,
                                      .switch_on = switch_on,
                                      .switch_off = switch_off,
                                      .describe = describe};
    Section *section = source->section;

    if (!member->manager) {
        Resource *pool;
        int r = resource_acquire(
            &section->services->resources,
            &(ResourceRequest){&kind, .name = "resctrl:rmids", .argument = section->services},
            &pool);
        if (r < 0)
            return r;
        *member = (Member){(Manager *)pool, source};
        targets_init(&member->targets, source);
        TAILQ_INSERT_TAIL(&member->manager->members, member, link);
    } else if (member->config == section->config)
        return 0;

    config_unref(TAKE(member->config, config_ref(section->config)));
    config_unref(TAKE(member->manager->config, config_ref(section->config)));
    member->settings = section->settings;
    member->served = false;
    scan_soon(member->manager);
    return 0;
}

void member_leave(Member *member) {
    Manager *manager = TAKE_PTR(member->manager);

    if (!manager)
        return;
    TAILQ_REMOVE(&manager->members, member, link);
    targets_done(&member->targets);
    ballot_done(&member->ballot);
    config_unref(member->config);
    member->source->sampling_since = 0;

    scan_soon(manager);
    carry_on(manager);
    resource_release(&manager->resource, 1);
}

void member_ask_for_reading(Member *member, const Round *round) {
    member->asked = *round;
    member->source->sampling_since = round->now;
    carry_on(member->manager);
}
