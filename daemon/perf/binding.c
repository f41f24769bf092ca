/* SPDX-License-Identifier: MIT */
#include "perf/binding.h"

#include "metrics/naming.h"

static size_t places_of(const PlannedEvent *event, WorkloadKind kind) {
    return event->failure || event->scope != kind ? 0 : event->cpu_map->n_places;
}

static int attach_times(Feed *feed, Source *source, const PlannedEvent *event,
                        const Workload *workload) {
    AUTO_BUFFER Buffer labels = {0};

    input_detach(&feed->enabled);
    labels_join(&labels, workload->labels);
    labels_join(&labels, event->labels);
    return event_times_attach(&feed->enabled, &feed->running, &source->section->events, event->name,
                              buffer_text(&labels), workload->kind != WORKLOAD_MACHINE);
}

/* One that is never multiplexed has its times shown from its first pause on. */
static bool can_lose_counter(const Counter *counter) {
    return counter->code->traits.sharing == SHARING_MULTIPLEXED || counter->accounted_at != 0;
}

static void set_states(Feed *feed) {
    const Counter *counter = counter_of(&feed->lease);
    bool paused = counter->state == COUNTER_PAUSED;
    InputState state = counter->failure || paused ? INPUT_FAILED
                       : counter->measured        ? INPUT_MEASURED
                                                  : INPUT_PENDING;
    /* The times are what shows that an open counter does not run. */
    InputState times =
        counter->state == COUNTER_OPEN || counter->turn || paused ? INPUT_MEASURED : state;

    input_set_state(&feed->value, state);
    input_set_state(&feed->enabled, times);
    input_set_state(&feed->running, times);
}

static void carry(Feed *feed) {
    const Counter *counter = counter_of(&feed->lease);
    Reading total = counter->accumulator.total, seen = TAKE(feed->seen, total);
    Reading delta = {total.value - seen.value, total.enabled - seen.enabled,
                     total.running - seen.running};
    Series *series = feed->value.series;

    if (series && counter->code->traits.gauge)
        series->total.value += TAKE(delta.value, 0);
    if (series)
        series_add(series, delta);
    input_hold_back(&feed->value, counter->accumulator.unscaled.enabled);
    if (feed->running.series) {
        series_add(feed->enabled.series, (Reading){.value = delta.enabled});
        series_add(feed->running.series, (Reading){.value = delta.running});
    }
}

/* What a shared counter has counted so far is not this section's. A gauge's value is. */
static int feed_attach(Feed *feed, const Binding *binding, const PlannedEvent *event,
                       const Place *place) {
    const EventTraits *traits = &event->code->traits;
    Source *source = binding->source;
    Metric metric = {event->metric,    traits->gauge ? METRIC_GAUGE : METRIC_COUNTER,
                     event->help,      event->unit,
                     event->scale,     event->title ? event->title : event->name,
                     &source->metrics, binding->kind != WORKLOAD_MACHINE};
    AUTO_BUFFER Buffer labels = {0};

    feed->seen = counter_of(&feed->lease)->accumulator.total;
    if (traits->gauge)
        feed->seen.value = 0;
    labels_join(&labels, binding->workload->labels);
    labels_join(&labels, event->labels);
    labels_join(&labels, place->labels);
    int r = input_attach(&feed->value, &source->section->services->store, &metric,
                         buffer_text(&labels));
    if (r >= 0 && !feed->running.series && can_lose_counter(counter_of(&feed->lease)))
        r = attach_times(feed, source, event, binding->workload);
    carry(feed);
    set_states(feed);
    return r;
}

static int feed_init(Feed *feed, const Binding *binding, const PlannedEvent *event,
                     const Place *place, const Round *round) {
    Source *source = binding->source;

    int r = counter_lease(&feed->lease, &source->section->services->resources,
                          &(CounterRequest){event->code, place->cpu, place->name, event->group_key,
                                            binding->workload, source->section->settings->rotate},
                          &source->user);
    if (r < 0 || is_sentinel(event))
        return r;
    counter_read(counter_of(&feed->lease), round);
    r = feed_attach(feed, binding, event, place);
    /* binding_report() sees to a name that is taken. */
    return r == -EEXIST ? 0 : r;
}

static void feed_done(Feed *feed) {
    if (feed->value.series && counter_of(&feed->lease)->code->traits.gauge)
        feed->value.series->total.value -= feed->seen.value;
    input_detach(&feed->value);
    input_detach(&feed->enabled);
    input_detach(&feed->running);
    lease_drop(&feed->lease);
}

int binding_new(Source *source, const Plan *plan, Workload *workload, const Round *round,
                Binding **ret) {
    size_t n = 0;

    FOREACH(event, plan->events, plan->n_events)
        n += places_of(event, workload->kind);
    CLEANUP(binding_freep) Binding *binding = calloc(1, sizeof(Binding) + n * sizeof(Feed));
    if (!binding)
        return -ENOMEM;
    *binding = (Binding){source, plan, workload_ref(workload), workload->kind};

    FOREACH(event, plan->events, plan->n_events)
        for (size_t i = 0; i < places_of(event, workload->kind); i++) {
            int r = feed_init(&binding->feeds[binding->n_feeds++], binding, event,
                              &event->cpu_map->places[i], round);
            if (r < 0)
                return r;
        }
    *ret = TAKE_PTR(binding);
    return 0;
}

size_t binding_cost(const Plan *plan, const Workload *workload) {
    size_t cost = 0, n_software = 0, dummies = 0;

    FOREACH(event, plan->events, plan->n_events) {
        size_t places = places_of(event, workload->kind);
        if (places == 0)
            continue;
        cost += places * (1U + needs_clock(event->code, workload, event->cpu_map->places[0].cpu));
        if (event->code->traits.sharing == SHARING_SOFTWARE && n_software++ > 0)
            dummies = MAX(dummies, places);
    }
    return (cost + dummies) * rows_for(workload);
}

void binding_free(Binding *binding) {
    if (!binding)
        return;
    FOREACH(feed, binding->feeds, binding->n_feeds)
        feed_done(feed);

    workload_unref(binding->workload);
    free(binding);
}

void binding_sample(Binding *binding, const Round *round) {
    FOREACH(feed, binding->feeds, binding->n_feeds) {
        counter_read(counter_of(&feed->lease), round);
        carry(feed);
    }
}

/* A counter that loses its group says so, which sets needs_update. */
void binding_sample_changes(Binding *binding, const Round *round) {
    const bool *outdated = &binding->source->needs_update;

    FOREACH(feed, binding->feeds, binding->n_feeds) {
        if (feed->group && !*outdated && feed->group->round != round->id)
            group_read(feed->group, round);
        if (feed->group && !*outdated &&
            TAKE(feed->carried, feed->member->accounted) == feed->member->accounted)
            continue;
        counter_read(counter_of(&feed->lease), round);
        carry(feed);
    }
}

static void find_short_cut(Feed *feed) {
    const Counter *counter = counter_of(&feed->lease);

    feed->member =
        counter->state == COUNTER_OPEN ? &counter->group->members[counter->member] : NULL;
    feed->group = feed->member && feed->member->value_tells ? counter->group : NULL;
    feed->carried = feed->group ? ~feed->member->accounted : 0;
}

void binding_expect_progress(Binding *binding, uint64_t cpu_ticks, const Round *round) {
    if (binding->kind != WORKLOAD_PROCESS && binding->kind != WORKLOAD_THREAD)
        return;
    FOREACH(feed, binding->feeds, binding->n_feeds)
        if (counter_of(&feed->lease)->state == COUNTER_OPEN)
            group_expect_progress(counter_of(&feed->lease)->group, cpu_ticks, round);
}

static bool awaits_mode(const PlannedEvent *event) {
    return event->need && !event->need->lease.granted;
}

void binding_open(Binding *binding, Opening *opening, const Round *round) {
    const Plan *plan = binding->plan;
    Feed *feeds = binding->feeds;

    FOREACH(feed, feeds, binding->n_feeds)
        counter_set_paused(counter_of(&feed->lease), binding->source->section->services->paused,
                           round);

    for (const PlannedEvent *event = plan->events;
         event && event < plan->events + plan->n_events;) {
        size_t n_members = MAX(event->group_size, 1), n_places = places_of(event, binding->kind);

        if (!awaits_mode(event))
            opening_add(opening, &(LeaseGrid){&feeds->lease, sizeof(Feed), n_members, n_places},
                        event->group_size > 0);
        feeds += n_members * n_places;
        event += n_members;
    }
}

void vote_failure(EventStatus *status, const PlannedEvent *event, Failure *failure) {
    event_vote(status, event->absent ? EVENT_ABSENT : event_state_after(failure, event->optional),
               failure);
}

static void report_feed(Feed *feed, const PlannedEvent *event, EventStatus *status,
                        Progress *progress) {
    const Counter *counter = counter_of(&feed->lease);

    set_states(feed);
    if (counter->state == COUNTER_PAUSED && !counter->failure) {
        event_vote(status, EVENT_PAUSED, NULL);
        return;
    }
    if (awaits_mode(event) && event->need->lease.resource) {
        const Resource *resource = event->need->lease.resource;
        CLEANUP(failure_unrefp)
        Failure *failure = failure_new(
            REASON_BUSY, 0, "count in one mode only", "[%s] holds %s in %s mode",
            TAILQ_FIRST(&resource->users)->user->name, resource->name, resource_state(resource));

        event_vote(status, EVENT_FAILED, failure);
        return;
    }
    progress->lost |= counter->state == COUNTER_LOST;
    progress->pending |= counter->state == COUNTER_OPENING ||
                         (counter->state == COUNTER_WANTED && !counter->failure);
    if (!status || counter->state == COUNTER_ENDED)
        return;
    if (!feed->value.series) {
        CLEANUP(failure_unrefp)
        Failure *failure = failure_new(REASON_INVALID, 0, "rename it with event.NAME or name=",
                                       "the name %s is taken by another metric", event->metric);

        event_vote(status, EVENT_FAILED, failure);
    } else if (counter->failure && feed->value.series->inputs[INPUT_MEASURED] > 0)
        event_vote(status, EVENT_FAILED, counter->failure); /* it hides a sum, optional or not */
    else if (counter->failure)
        vote_failure(status, event, counter->failure);
    else
        event_vote(status, counter->measured ? EVENT_COUNTING : EVENT_STARTING, NULL);
}

void binding_report(Binding *binding, EventStatus **statuses, Progress *progress) {
    Feed *feed = binding->feeds;

    FOREACH(event, binding->plan->events, binding->plan->n_events)
        for (size_t i = 0; i < places_of(event, binding->kind); i++, feed++) {
            /* The section that had its name may have let go of it in the same reload. */
            if (!feed->value.series && !is_sentinel(event))
                (void)feed_attach(feed, binding, event, &event->cpu_map->places[i]);
            if (feed->value.series && !feed->enabled.series &&
                can_lose_counter(counter_of(&feed->lease)))
                (void)attach_times(feed, binding->source, event, binding->workload);
            find_short_cut(feed);
            report_feed(feed, event, statuses[event - binding->plan->events], progress);
        }
}

static uint64_t origin_of(const PlannedEvent *event) {
    const char *texts[] = {event->metric, event->name, event->labels, event->cpu_map->key};
    uint64_t hash = 1;

    FOREACH(text, texts, ELEMENTSOF(texts))
        hash = hash_bytes(hash, *text, strlen(*text) + 1);
    return hash;
}

static void bequeath(Input *input, uint64_t origin, Keepsakes *kept) {
    if (!input->series || input->state != INPUT_MEASURED ||
        input->series->inputs[INPUT_MEASURED] > 1)
        return;
    Keepsake *keepsake = APPEND(kept->items, kept->n);
    if (keepsake)
        *keepsake = (Keepsake){TAKE(*input, (Input){0}), origin};
}

void binding_bequeath(Binding *binding, Keepsakes *kept) {
    Feed *feed = binding->feeds;

    FOREACH(event, binding->plan->events, binding->plan->n_events)
        for (size_t i = 0; i < places_of(event, binding->kind); i++, feed++) {
            if (is_sentinel(event) || event->code->traits.gauge)
                continue;
            uint64_t origin = origin_of(event);
            set_states(feed);
            bequeath(&feed->value, origin, kept);
            bequeath(&feed->enabled, origin, kept);
            bequeath(&feed->running, origin, kept);
        }
}

static bool plan_makes(const Plan *plan, uint64_t origin) {
    FOREACH(event, plan->events, plan->n_events)
        if (event->metric && origin_of(event) == origin)
            return true;
    return false;
}

void keepsakes_filter(Keepsakes *kept, const Plan *plan) {
    size_t used = 0;

    FOREACH(keepsake, kept->items, kept->n)
        if (plan && plan_makes(plan, keepsake->origin))
            kept->items[used++] = *keepsake;
        else
            input_detach(&keepsake->input);
    kept->n = used;
    if (used == 0)
        free(TAKE_PTR(kept->items));
}
