/* SPDX-License-Identifier: MIT */
#include "perf/binding.h"

/* Enough for a CPU to finish going off or coming on. */
#define DISCOVERY_AFTER_LOSS (50 * MSEC)

static size_t places_of(const PlannedEvent *event, const Workload *workload) {
    return event->failure || event->scope != workload->kind ? 0 : event->cpu_map->n_places;
}

/* Visits each counter of a binding, with its event and the number of its place. */
#define BOUND_FOREACH(binding, bound, event, place)                                            \
    for (BoundCounter *bound = (binding)->bound_counters, *once_ = bound; once_; once_ = NULL) \
        FOREACH(event, (binding)->plan->events, (binding)->plan->n_events)                     \
            for (size_t place = 0; place < places_of(event, (binding)->workload); place++, bound++)

static int acquire_times(const Source *source, const PlannedEvent *event, const Target *target,
                         Series **series) {
    LabelBuilder labels = {0};
    int r = 0;

    labels_add_all(&labels, LABELS({"section", source->user.name}, {"event", event->name}));
    labels_add_all(&labels, target ? target->labels : NULL);
    labels_add_all(&labels, event->labels);
    for (size_t i = 0; r >= 0 && i < ELEMENTSOF(event_time_metrics); i++) {
        Metric metric = event_time_metrics[i];

        metric.transient = target != NULL;
        if (!series[i])
            r = series_acquire(&source->services->store, NULL, &metric, labels.items, &series[i]);
    }
    return r;
}

static int acquire_value(Source *source, const PlannedEvent *event, const Target *target,
                         const Place *place, Series **ret) {
    Metric metric = {.name = event->metric,
                     .type = event->code->traits.gauge ? METRIC_GAUGE : METRIC_COUNTER,
                     .help = event->help,
                     .unit = event->unit,
                     .scale = event->scale,
                     .event = event->title ? event->title : event->name,
                     .transient = target != NULL,
                     .quantity = event->quantity,
                     .is_internal = event->is_repeat || event->formula};
    LabelBuilder labels = {0};
    char input_name[64];

    /* The formula's address sets its inputs apart from those of any other plan, so they start at 0.
     */
    if (event->formula) {
        (void)snprintf(input_name, sizeof(input_name), "%p %u", (void *)event->formula,
                       event->input);
        metric.name = input_name;
        metric.event = NULL;
    }
    labels_add_all(&labels, target ? target->labels : NULL);
    labels_add_all(&labels, event->labels);
    labels_add_all(&labels, place->labels);
    return series_acquire(&source->services->store,
                          event->is_unattributed ? NULL : &source->metrics, &metric, labels.items,
                          ret);
}

int target_series_acquire(const Bindings *list, const Plan *plan, const Target *target,
                          Series **series) {
    FOREACH(event, plan->events, plan->n_events) {
        if (!event->metric || is_by_target(event) == !target)
            continue;
        Series **times = series + event->first_series, **values = times + 2;
        bool can_lose_counter = event->code->traits.sharing == SHARING_MULTIPLEXED ||
                                (event_code_is_hardware(event->code) && list->has_paused);
        int r = 0;

        FOREACH(place, event->cpu_map->places, event->cpu_map->n_places)
            if (r >= 0 && !values[place->sum])
                r = acquire_value(list->source, event, target, place, &values[place->sum]);
        if (r >= 0 && can_lose_counter && !times[1])
            r = acquire_times(list->source, event, target, times);
        if (r < 0 && r != -EEXIST)
            return r;
    }
    return 0;
}

/* The only place where the state changes. */
static void set_state(Binding *binding, BindingState state) {
    Bindings *list = binding->list;
    bool was_unsettled = binding->state >= BINDING_CHANGED, is_unsettled = state >= BINDING_CHANGED;

    assert(state != BINDING_CURRENT || binding->state == BINDING_UPDATED);
    if (was_unsettled && !is_unsettled)
        TAILQ_REMOVE(&list->unsettled, binding, unsettled_link);
    else if (!was_unsettled && is_unsettled)
        TAILQ_INSERT_TAIL(&list->unsettled, binding, unsettled_link);
    if (state == BINDING_CHANGED)
        source_wants_update(list->source);
    binding->state = state;
}

static void on_counter_news(ResourceUser *user) {
    Binding *binding = CONTAINER_OF(user, Binding, user);

    if (binding->state != BINDING_PREPARED)
        set_state(binding, BINDING_CHANGED);
}

/* The descriptors that it would add. An event's counters are taken to be there if those of its
 * first and its last place are, so that asking again for a target that does not fit costs little.
 */
static size_t cost_of(const Resources *resources, const Plan *plan, const Workload *workload) {
    size_t cost = 0, n_software = 0, n_leaders = 0;

    FOREACH(event, plan->events, plan->n_events) {
        size_t n = places_of(event, workload);
        const Place *places = n > 0 ? event->cpu_map->places : NULL;

        if (!places ||
            (counter_exists(resources, event->code, workload, places, event->group_key) &&
             counter_exists(resources, event->code, workload, &places[n - 1], event->group_key)))
            continue;
        cost += needs_clock(event->code, workload, places->cpu) ? 2 * n : n;
        /* Two or more software events have a dummy to lead them in each place. */
        if (event->code->traits.sharing == SHARING_SOFTWARE && n_software++ > 0)
            n_leaders = MAX(n_leaders, n);
    }
    return (cost + n_leaders) * rows_for(workload);
}

static int lease_all(Binding *binding, bool must_fit) {
    Resources *resources = &binding->list->source->services->resources;
    size_t cost = cost_of(resources, binding->plan, binding->workload);

    if (!budget_promise(binding->list->budget, &binding->promised, cost) && must_fit && cost > 0)
        return -EMFILE;
    BOUND_FOREACH(binding, bound, event, place) {
        int r = counter_lease(&bound->lease, resources, &binding->user, event->code,
                              binding->workload, &event->cpu_map->places[place], event->group_key);
        if (r < 0)
            return r;
        binding->counters[binding->n_counters++] = counter_of(&bound->lease);
        if (!is_hidden(event))
            event_report_open_like(&bound->report, &event->report);
    }
    return 0;
}

int binding_new(Bindings *list, const Plan *plan, Workload *workload, bool must_fit,
                Binding **ret) {
    size_t n = 0;

    FOREACH(event, plan->events, plan->n_events)
        n += places_of(event, workload);

    Binding *binding =
        calloc(1, sizeof(Binding) + n * (sizeof(BoundCounter) + 2 * sizeof(Counter *)));
    if (!binding)
        return -ENOMEM;
    binding->list = list;
    binding->plan = plan;
    binding->workload = workload_ref(workload);
    binding->user = (ResourceUser){list->source->user.name, on_counter_news};
    binding->counters = (Counter **)(void *)(binding->bound_counters + n);
    binding->readers = binding->counters + n;

    int r = lease_all(binding, must_fit);
    if (r < 0)
        binding_free(binding);
    else
        *ret = binding;
    return r;
}

/* Also for series that were missing before. */
static void connect_parts(Binding *binding) {
    BOUND_FOREACH(binding, bound, event, place) {
        Series *const *times = binding->series + event->first_series;

        if (is_hidden(event) || event->is_charged)
            continue;

        Series *value = times[2 + event->cpu_map->places[place].sum];
        if (!bound->part.accumulator || bound->part.series != value) {
            /* What a shared counter has counted so far is not this section's. */
            counter_read(counter_of(&bound->lease));
            part_disconnect(&bound->part);
            bound->part.series = value;
            part_connect(&bound->part, &counter_of(&bound->lease)->accumulator);
        }
        if (times[1]) {
            bound->part.enabled = times[0];
            bound->part.running = times[1];
        }
    }
}

void binding_start(Binding *binding, Series **series) {
    assert(binding->state == BINDING_PREPARED);
    binding->series = series;
    /* The machine's events are read first, since they tell the others of CPUs that were offline. */
    if (binding->workload->kind == WORKLOAD_MACHINE)
        TAILQ_INSERT_HEAD(&binding->list->all, binding, link);
    else
        TAILQ_INSERT_TAIL(&binding->list->all, binding, link);
    set_state(binding, BINDING_CHANGED);
    connect_parts(binding);
    binding_retry(binding);
}

void binding_free(Binding *binding) {
    if (!binding)
        return;
    if (binding->state != BINDING_PREPARED)
        TAILQ_REMOVE(&binding->list->all, binding, link);
    set_state(binding, BINDING_PREPARED);
    FOREACH(bound, binding->bound_counters, binding->n_counters) {
        part_disconnect(&bound->part);
        event_report_close(&bound->report);
        lease_drop(&bound->lease);
    }
    budget_redeem(binding->list->budget, &binding->promised);
    workload_unref(binding->workload);
    free(binding);
}

Counter *const *binding_counters_of(const Binding *binding, const PlannedEvent *event) {
    size_t before = 0;

    for (const PlannedEvent *other = binding->plan->events; other < event; other++)
        before += places_of(other, binding->workload);
    return binding->counters + before;
}

void binding_read(Binding *binding) {
    bool is_current = binding->state == BINDING_CURRENT;

    FOREACH(counter, is_current ? binding->readers : binding->counters,
            is_current ? binding->n_readers : binding->n_counters)
        counter_read(*counter);
}

void binding_read_unproven(Binding *binding) {
    FOREACH(counter, binding->counters, binding->n_counters)
        if ((*counter)->state == COUNTER_OPEN && (*counter)->accumulator.scaled &&
            !(*counter)->accumulator.has_run)
            counter_read(*counter);
}

void binding_retry(Binding *binding) {
    BOUND_FOREACH(binding, bound, event, place) {
        counter_confirm(counter_of(&bound->lease), binding->workload,
                        &event->cpu_map->places[place], binding->list->source->settings);
        if (bound->report.state == EVENT_FAILED)
            set_state(binding, BINDING_CHANGED);
    }
}

void binding_check_progress(Binding *binding) {
    uint64_t cpu_ticks = binding->workload->cpu_ticks;
    Counter **counters = binding->counters;

    /* Some kernels forget an ended thread's enabled time on the CPUs where it never ran. So an
     * event's CPUs are judged together. */
    FOREACH(event, binding->plan->events, binding->plan->n_events) {
        size_t n_places = places_of(event, binding->workload);
        uint64_t progress = 0;

        FOREACH(counter, counters, n_places)
            progress += counter_read_progress(*counter, cpu_ticks);
        FOREACH(counter, counters, n_places)
            counter_check_progress(*counter, cpu_ticks, progress);
        counters += n_places;
    }
}

void bindings_follow_pause(Bindings *list) {
    list->has_paused = true;
    TAILQ_EACH(binding, &list->all, link)
        set_state(binding, BINDING_CHANGED);
}

static bool awaits_mode(const PlannedEvent *event) {
    return event->need && !event->need->lease.granted;
}

static void update_counters(Binding *binding, Opening *opening) {
    const Plan *plan = binding->plan;
    Counter **counters = binding->counters;

    /* Another section may have let go of a name since. What stays missing is reported. */
    (void)target_series_acquire(binding->list, plan, binding->workload->target, binding->series);
    connect_parts(binding);
    FOREACH(counter, counters, binding->n_counters)
        counter_update(*counter, binding->list->source->settings);

    for (size_t i = 0, n_events; i < plan->n_events; i += n_events) {
        const PlannedEvent *event = &plan->events[i];
        size_t n_places = places_of(event, binding->workload);

        n_events = MAX(event->group_size, 1);
        if (!awaits_mode(event))
            opening_add(opening, counters, n_places, event->group_size);
        counters += n_events * n_places;
    }
    budget_redeem(binding->list->budget, &binding->promised);
    set_state(binding, BINDING_UPDATED);
}

void report_event_failure(EventReport *report, const PlannedEvent *event, Failure *failure) {
    event_report_set(report,
                     event->absent ? EVENT_ABSENT : event_state_after(failure, event->optional),
                     failure);
}

Failure *explain_taken_name(const PlannedEvent *event) {
    return failure_new(REASON_INVALID, 0, "rename it with event.NAME or name=",
                       "the name %s is taken by another metric", event->metric);
}

/* A failure that is not the counter's own, or NULL. */
static Failure *find_obstacle(const BoundCounter *bound, const PlannedEvent *event) {
    const Resource *mode = awaits_mode(event) ? event->need->lease.resource : NULL;

    if (mode)
        return failure_new(REASON_BUSY, 0, "count in one mode only", "[%s] holds %s in %s mode",
                           TAILQ_FIRST(&mode->users)->user->name, mode->name, resource_state(mode));
    return bound->part.series || event->is_charged ? NULL : explain_taken_name(event);
}

static void report_counter(BoundCounter *bound, const PlannedEvent *event) {
    const Counter *counter = counter_of(&bound->lease);
    AUTO_FAILURE Failure *obstacle = find_obstacle(bound, event);

    if (counter->state == COUNTER_PAUSED && !counter->failure)
        event_report_set(&bound->report, EVENT_PAUSED, NULL);
    else if (counter->state == COUNTER_ENDED)
        event_report_set(&bound->report, EVENT_NONE, NULL);
    else if (obstacle)
        event_report_set(&bound->report, EVENT_FAILED, obstacle);
    else if (counter->failure && bound->part.series && bound->part.series->parts[PART_MEASURED] > 0)
        /* It hides a sum, so it is a failure even of an optional event. */
        event_report_set(&bound->report, EVENT_FAILED, counter->failure);
    else if (counter->failure)
        report_event_failure(&bound->report, event, counter->failure);
    else if (counter->accumulator.state != PART_MEASURED &&
             counter->accumulator.state != PART_STALE)
        event_report_set(&bound->report, EVENT_STARTING, NULL);
    else /* These two count even while the section has no target. */
        event_report_set(&bound->report,
                         event->is_charged || event->is_unattributed ? EVENT_NONE : EVENT_COUNTING,
                         NULL);
}

static void choose_readers(Binding *binding) {
    static uint64_t visit;

    visit++;
    binding->n_readers = 0;
    FOREACH(counter, binding->counters, binding->n_counters) {
        Group *group = (*counter)->group;

        if (!group || group->visit != visit)
            binding->readers[binding->n_readers++] = *counter;
        if (group)
            group->visit = visit;
    }
}

/* Returns whether all of its counters have been tried. */
static bool report(Binding *binding) {
    bool tried = true, will_open = false;

    BOUND_FOREACH(binding, bound, event, place) {
        const Counter *counter = counter_of(&bound->lease);
        bool is_wanted = counter->state == COUNTER_WANTED;

        if (!is_hidden(event))
            report_counter(bound, event);
        will_open |= is_wanted || counter->state == COUNTER_OPENING;
        tried &= counter->state != COUNTER_OPENING &&
                 (!is_wanted || counter->failure || awaits_mode(event));
        if (counter->state == COUNTER_LOST)
            source_wants_discovery(binding->list->source, now_usec() + DISCOVERY_AFTER_LOSS);
    }
    if (binding->state == BINDING_UPDATED && !will_open) {
        choose_readers(binding);
        set_state(binding, BINDING_CURRENT);
    }
    return tried;
}

bool bindings_update(Bindings *list) {
    Opening opening = {list->budget, list->source->config, &list->shortfall};
    bool tried = true;

    TAILQ_EACH(binding, &list->unsettled, unsettled_link)
        update_counters(binding, &opening);
    opening_submit(&opening, list->source->queue);
    TAILQ_EACH_SAFE(binding, &list->unsettled, unsettled_link)
        tried &= report(binding);
    return tried;
}
