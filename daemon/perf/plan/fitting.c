/* SPDX-License-Identifier: MIT */
#include "perf/plan/fitting.h"

#include <linux/perf_event.h>

#include "perf/counting/diagnose.h"

/* More than any PMU has counters, with Intel's fixed ones and their metrics. */
#define MEMBERS_MAX 32

/* Events of one PMU that are to have their counters at the same time. */
typedef struct Turn {
    const Planner *planner;
    const PlannedEvent *sample; /* any event of that PMU */
    unsigned n_reserved;
    const EventTraits *members[MEMBERS_MAX];
    size_t n;
} Turn;

static bool is_of_core(const PlannedEvent *event) {
    return event->code->traits.avoid_guests || event->code->traits.exclude != 0;
}

static bool has_watchdog(const Planner *planner) {
    Facts facts = {0};

    facts_gather(&facts, planner->discovery->config->procfs);
    return facts.nmi_watchdog;
}

static Turn turn_on_pmu_of(const Planner *planner, const PlannedEvent *event, unsigned reserved) {
    return (Turn){planner, event, is_of_core(event) ? reserved + has_watchdog(planner) : 0};
}

/* The cycles of the event's own PMU. */
static EventTraits watchdog_beside(const PlannedEvent *event) {
    EventTraits traits = event->code->traits;
    uint64_t type = traits.encoding.type;

    if (type == PERF_TYPE_HARDWARE || type == PERF_TYPE_HW_CACHE)
        type = traits.encoding.config[0] >> 32;
    traits.encoding = (Encoding){PERF_TYPE_HARDWARE, {type == PERF_TYPE_RAW ? 0 : type << 32}};
    return traits;
}

/* The kernel tries a group on an empty PMU, so the counters that are never free are stood in for.
 * On a core it is opened for this thread, which takes the fewest rights. An error that says nothing
 * of the events, such as EBUSY, is left for the real open to meet and to explain. */
static bool fits(const Turn *turn) {
    int cpu = turn->sample->cpu_map->places->cpu, fds[MEMBERS_MAX], error = 0;
    OpenSite site = {cpu >= 0 ? cpu : cpuset_next(&turn->planner->cpus.allowed, 0),
                     is_of_core(turn->sample) ? 0 : -1, -1, .is_trial = true};
    EventTraits watchdog = watchdog_beside(turn->sample);
    size_t n = 0;

    if (turn->n + turn->n_reserved > MEMBERS_MAX)
        return false;
    for (; error == 0 && n < turn->n + turn->n_reserved; n++) {
        fds[n] = perf_open(n < turn->n ? turn->members[n] : &watchdog, site);
        error = MIN(fds[n], 0);
        site.leader = fds[0];
    }
    while (n > 0)
        closep(&fds[--n]);
    return error != -EINVAL && error != -ENOSPC && error != -ENOENT && error != -EOPNOTSUPP;
}

static void turn_add(Turn *turn, const PlannedEvent *events, size_t n) {
    FOREACH(event, events, n)
        if (turn->n < MEMBERS_MAX)
            turn->members[turn->n++] = &event->code->traits;
}

static bool has_room(Turn turn, const PlannedEvent *events, size_t n) {
    bool is_small = turn.n + n < MEMBERS_MAX;

    turn_add(&turn, events, n);
    return is_small && fits(&turn);
}

static bool takes_counter(const PlannedEvent *event) {
    return event->code && event->code->traits.sharing == SHARING_MULTIPLEXED &&
           !event->code->traits.ops;
}

static bool share_counters(const PlannedEvent *a, const PlannedEvent *b) {
    return takes_counter(a) && a->pmu_identity == b->pmu_identity && a->cpu_map == b->cpu_map;
}

static bool is_first_of_pmu(const PlannedEvent *events, const PlannedEvent *event) {
    while (takes_counter(event) && !share_counters(events, event))
        events++;
    return takes_counter(event) && events == event;
}

/* Before plan_tidy(), a follower is followed by a leader for it. */
bool kernel_refuses(Planner *planner, const PlannedEvent *event) {
    Turn turn = {planner, event};

    if (event->failure)
        return !event->fails_if_alone;
    if (event->role == ROLE_FOLLOWER)
        turn_add(&turn, event + 1, 1);
    return takes_counter(event) && !has_room(turn, event, 1);
}

typedef struct Fitter {
    Fitting *fitting;
    const PlannedEvent *base; /* NULL if it is on another PMU */
    Turn turn;
    unsigned group; /* of that turn; 0 before the first */
} Fitter;

static int begin_group(Planner *planner, Fitter *fitter, const PlannedEvent *first) {
    Fitting *fitting = fitter->fitting;
    Turn *turn = &fitter->turn;

    turn->n = 0;
    turn_add(turn, fitter->base, fitter->base && fitter->group != 0);
    fitter->group = FITTED_GROUPS + planner->n_groups++;
    if (turn->n > 0 && has_room(*turn, first, 1)) {
        if (!APPEND(fitting->with_base, fitting->n_with_base))
            return -ENOMEM;
        fitting->with_base[fitting->n_with_base - 1] = fitter->group;
        return 0;
    }
    turn->n = 0;
    turn_add(turn, first + 1, first->role == ROLE_FOLLOWER);
    return 0;
}

static int place(Planner *planner, Fitter *fitter, PlannedEvent *event) {
    int r = fitter->group != 0 && has_room(fitter->turn, event, 1)
                ? 0
                : begin_group(planner, fitter, event);

    turn_add(&fitter->turn, event, 1);
    event->group = event[event->role == ROLE_FOLLOWER].group = fitter->group;
    return r;
}

/* A leader has to be opened first, and its followers belong with it. */
static int rank_of(const Fitter *fitter, const PlannedEvent *event) {
    if (event == fitter->base)
        return 0;
    return event->role == ROLE_LEADER ? 1 : event->role == ROLE_FOLLOWER ? 2 : 3;
}

static int fit_on_pmu(Planner *planner, Fitting *fitting, PlannedEvent *first) {
    const Plan *plan = planner->plan;
    bool has_base = fitting->base != NO_BASE && share_counters(&plan->events[fitting->base], first);
    Fitter fitter = {fitting, has_base ? &plan->events[fitting->base] : NULL,
                     turn_on_pmu_of(planner, first, fitting->reserved)};
    size_t n = (size_t)(plan->events + plan->n_events - first);
    int r = 0;

    for (int rank = 0; rank <= 3; rank++)
        FOREACH(event, first, n)
            if (r >= 0 && event->metric && share_counters(event, first) &&
                rank_of(&fitter, event) == rank)
                r = place(planner, &fitter, event);
    return r;
}

int fit_groups(Planner *planner, Fitting *fitting) {
    PlannedEvent *events = planner->plan->events + fitting->first;
    size_t n = planner->plan->n_events - fitting->first;
    int r = 0;

    FOREACH(event, events, n)
        event->group = 0;
    FOREACH(event, events, n)
        if (r >= 0 && is_first_of_pmu(events, event))
            r = fit_on_pmu(planner, fitting, event);
    return r;
}

/* Events with the same code, alone or in the same group, have one counter. Returns 1 if it is new.
 */
static int is_new_counter(Strings *seen, const PlannedEvent *event) {
    AUTO_FREE char *key = format_text("%s %s", or_empty(event->group_key), event->code->key);

    if (!key)
        return -ENOMEM;
    if (strings_contain(seen, key))
        return 0;
    return strings_add(seen, key) < 0 ? -ENOMEM : 1;
}

/* Groups with a special leader go first, since only the first of a trial can lead it. */
static int count_turns(const Planner *planner, const PlannedEvent *sample) {
    const Turn empty = turn_on_pmu_of(planner, sample, 0);
    AUTO_STRINGS Strings seen = {0};
    Turn turn = empty;
    int n_turns = 0;

    for (int leaders = 1; leaders >= 0; leaders--)
        FOREACH(event, planner->plan->events, planner->plan->n_events) {
            size_t n = event->group_key ? event->group_size : 1;

            if (n == 0 || !share_counters(event, sample) || (event->role == ROLE_LEADER) != leaders)
                continue;
            int r = is_new_counter(&seen, event);
            if (r < 0)
                return r;
            if (r == 0 || !has_room((Turn){planner, sample}, event, n))
                continue;
            if (turn.n == 0 || !has_room(turn, event, n)) {
                turn = empty;
                n_turns++;
            }
            turn_add(&turn, event, n);
        }
    return n_turns;
}

int note_turns(Planner *planner) {
    int r = 0;

    FOREACH(event, planner->plan->events, planner->plan->n_events) {
        int n = r >= 0 && is_first_of_pmu(planner->plan->events, event)
                    ? count_turns(planner, event)
                    : 0;

        if (n < 0)
            return n;
        if (n > 1)
            r = discovery_note(planner->discovery,
                               "Its %s events do not fit the counters at once. They need %d turns, "
                               "so their counts "
                               "are estimates%s",
                               is_of_core(event) ? "core" : "uncore", n,
                               is_of_core(event) && has_watchdog(planner)
                                   ? ". The NMI watchdog holds a counter, which 'sysctl "
                                     "kernel.nmi_watchdog=0' frees"
                                   : "");
    }
    return r;
}
