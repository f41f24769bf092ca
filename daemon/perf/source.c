/* SPDX-License-Identifier: MIT */
#include "perf/counting/counter_pool.h"
#include "perf/lookout.h"
#include "perf/roster.h"

/* Enough for a CPU to finish going off or coming on. */
#define DISCOVERY_AFTER_LOSS (50 * MSEC)
#define LOOK_INTERVAL (500 * MSEC)

/* A plan in force. */
typedef struct Generation {
    Plan *plan;
    EventStatus **statuses; /* one for each planned event; NULL for the sentinel */
} Generation;

typedef struct PerfSource {
    Source source;
    Lease budget;
    size_t shortfall;
    Generation current, next;
    Roster roster;
    Lookout lookout;
    Failure *scan_failure;
} PerfSource;

static Budget *budget_of(const PerfSource *self) {
    return (Budget *)self->budget.resource;
}

static void generation_done(Generation *generation) {
    if (!generation->plan)
        return;
    FOREACH(status, generation->statuses, generation->plan->n_events)
        event_release(*status);
    FOREACH(need, generation->plan->needs, generation->plan->n_needs)
        lease_drop(&(*need)->lease);
    free(generation->statuses);
    plan_free(generation->plan);
    *generation = (Generation){0};
}

static void read_counters(PerfSource *self, const Round *round) {
    ROSTER_FOREACH(instance, &self->roster)
        binding_sample(instance->binding, round);
}

static int acquire_statuses(Generation *generation, EventTable *table) {
    const Plan *plan = generation->plan;

    generation->statuses = calloc(plan->n_events + 1, sizeof(EventStatus *));
    if (!generation->statuses)
        return -ENOMEM;
    for (size_t i = 0; i < plan->n_events; i++)
        if (!is_sentinel(&plan->events[i]) &&
            !(generation->statuses[i] = event_acquire(table, plan->events[i].name)))
            return -ENOMEM;
    return 0;
}

/* A scan that failed says nothing of what has gone. */
static int carry_workloads_over(const PerfSource *self, Plan *plan) {
    ROSTER_FOREACH(instance, &self->roster)
        if ((plan->kinds & KIND_BIT(instance->binding->kind)) &&
            target_scan_add(&plan->scan, *instance->binding->workload) < 0)
            return -ENOMEM;
    return 0;
}

static int hold_needs(const Plan *plan, Source *source) {
    Services *services = source->section->services;
    int r = 0;

    FOREACH(slot, plan->needs, plan->n_needs) {
        Need *need = *slot;

        need->request.argument = source;
        if (need->of_counters && services->paused)
            lease_drop(&need->lease);
        else if (r >= 0 && !need->lease.resource)
            r = lease_take(&need->lease, &services->resources, &need->request, &source->user);
    }
    return r;
}

static int prepare(Source *source, void *plan, const Round *round) {
    CLEANUP(generation_done) Generation next = {.plan = plan};
    PerfSource *self = (PerfSource *)source;

    if (!self->roster.source)
        roster_init(&self->roster, source);
    /* The old plan's last word: the new one takes over from this very reading. */
    read_counters(self, round);

    int r =
        budget_of(self) ? 0 : budget_lease(&self->budget, source->section->services, &source->user);
    if (r >= 0 && self->current.plan)
        r = plan_succeed(next.plan, self->current.plan);
    if (r >= 0 && next.plan->scan.failure && !source->section->outdated)
        r = carry_workloads_over(self, next.plan);
    if (r >= 0)
        r = acquire_statuses(&next, &source->section->events);
    if (r >= 0)
        r = hold_needs(next.plan, source);
    if (r >= 0)
        r = roster_prepare(&self->roster, next.plan, &next.plan->scan, budget_of(self), true,
                           round);
    if (r >= 0)
        self->next = TAKE(next, (Generation){0});
    return r;
}

static void commit(Source *source, const Round *round) {
    PerfSource *self = (PerfSource *)source;
    Plan *plan = self->next.plan;

    lookout_cancel(&self->lookout);
    (void)roster_commit(&self->roster, plan, round);
    generation_done(&self->current);
    self->current = TAKE(self->next, (Generation){0});
    failure_set(&self->scan_failure, plan->scan.failure);
    target_scan_done(&plan->scan);
    source->poll_interval = plan_needs_lookout(plan) ? LOOK_INTERVAL : 0;
    if (plan->takes_turns) {
        source->poll_interval = source->section->settings->rotate;
        source->next_poll = MIN(source->next_poll, round->now + source->poll_interval);
    }
}

static bool take_scan(Source *source, const TargetScan *scan) {
    PerfSource *self = (PerfSource *)source;
    Round round = round_new(source->section->services);
    bool changed = !self->scan_failure != !scan->failure;

    if (source->section->outdated)
        return false;
    failure_set(&self->scan_failure, scan->failure);
    bool taken = !scan->failure && roster_prepare(&self->roster, self->current.plan, scan,
                                                  budget_of(self), false, &round) >= 0;
    if (taken)
        changed |= roster_commit(&self->roster, NULL, &round);
    if (changed || self->roster.promised > 0)
        source_wants_update(source);
    return taken && self->roster.by_key.n == scan->n;
}

static void poll_changes(Source *source, const Round *round) {
    PerfSource *self = (PerfSource *)source;

    const Section *section = source->section;

    if (self->current.plan->takes_turns) {
        if (!budget_is_closing_quickly(budget_of(self)))
            pools_rotate(section->queue, source->poll_interval);
        return;
    }

    /* A discovery takes a scan of its own, which must not be older than the last one. */
    if (!section->discovery && !section->outdated)
        lookout_start(&self->lookout, source, self->current.plan, take_scan, round->now);
}

static void report_plan(const PerfSource *self) {
    const Plan *plan = self->current.plan;

    for (size_t i = 0; i < plan->n_events; i++) {
        const PlannedEvent *event = &plan->events[i];
        if (is_sentinel(event) || event->failure_if_alone)
            continue;
        if (event->failure)
            vote_failure(self->current.statuses[i], event, event->failure);
        else
            event_vote(self->current.statuses[i], self->scan_failure ? EVENT_FAILED : EVENT_IDLE,
                       self->scan_failure);
    }
    for (size_t i = 0; i < plan->n_events; i++)
        if (plan->events[i].failure_if_alone &&
            self->current.statuses[i]->votes.state == EVENT_UNKNOWN)
            vote_failure(self->current.statuses[i], &plan->events[i], plan->events[i].failure);
}

static void update(Source *source, const Round *round) {
    PerfSource *self = (PerfSource *)source;
    Section *section = source->section;
    Progress progress = {0};

    source->settled = true;
    if (!self->current.plan)
        return;

    Opening opening = {
        .budget = budget_of(self), .config = section->config, .last_shortfall = &self->shortfall};
    budget_redeem(budget_of(self), &self->roster.promised);
    progress.lost = hold_needs(self->current.plan, source) < 0;
    ROSTER_FOREACH(instance, &self->roster)
        binding_open(instance->binding, &opening, round);
    opening_submit(&opening, section->queue);
    read_counters(self, round);
    source_sampled(source, round);

    ROSTER_FOREACH(instance, &self->roster)
        binding_report(instance->binding, self->current.statuses, &progress);
    report_plan(self);
    source->settled = !progress.pending;
    if (progress.lost)
        section_rediscover_by(section, round->now + DISCOVERY_AFTER_LOSS);
}

static void sample(Source *source, const Round *round) {
    ROSTER_FOREACH(instance, &((PerfSource *)source)->roster)
        binding_sample_changes(instance->binding, round);
    source_sampled(source, round);
}

static void done(Source *source) {
    PerfSource *self = (PerfSource *)source;

    lookout_cancel(&self->lookout);
    roster_done(&self->roster);
    generation_done(&self->next);
    generation_done(&self->current);
    failure_unref(self->scan_failure);
    if (budget_of(self)) {
        budget_redeem(budget_of(self), &self->roster.promised);
        budget_restate_unmet(budget_of(self), &self->shortfall, 0);
    }
    lease_drop(&self->budget);
}

const SourceOps perf_source = {
    .size = sizeof(PerfSource),
    .check = plan_check,
    .list = plan_list,
    .discovery = plan_discover,
    .free_plan = plan_free,
    .prepare = prepare,
    .commit = commit,
    .update = update,
    .sample = sample,
    .poll = poll_changes,
    .done = done,
};
