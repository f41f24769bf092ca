/* SPDX-License-Identifier: MIT */
#include "collectors/trace/meter.h"

#include <sys/epoll.h>

#include "base/loop.h"
#include "collectors/trace/drain.h"

static int on_news(sd_event_source *source, int fd, uint32_t events, void *meter) {
    meter_take_news(meter);
    return 0;
}

static int on_timer(sd_event_source *source, uint64_t due, void *meter) {
    meter_drain(meter);
    return 0;
}

static void drop_rig(Meter *meter) {
    meter->news = sd_event_source_disable_unref(meter->news);
    rows_free(TAKE_PTR(meter->rows));
    rig_free(TAKE_PTR(meter->rig));
}

static void drop_rigs(Meter *meter) {
    drop_rig(meter);
    rig_free(TAKE_PTR(meter->successor));
}

void meter_free(Meter *meter) {
    if (!meter)
        return;
    drop_rigs(meter);
    sd_event_source_disable_unref(meter->timer);
    losses_done(&meter->losses);
    tallies_done(&meter->tallies);
    event_report_close(&meter->report);
    event_report_close(&meter->trouble);
    failure_unref(meter->failure);
    recipe_unref(meter->recipe);
    free(meter);
}

int meter_new(Source *source, Recipe *recipe, Meter **ret) {
    Meter *meter = malloc(sizeof(Meter));

    if (!meter)
        return -ENOMEM;
    *meter = (Meter){source, recipe_ref(recipe), .due = NEVER};

    int r = tallies_init(&meter->tallies, source, &recipe->definition);
    meter->losses = (Losses){source, meter->tallies.event};
    if (r >= 0)
        r = timer_new(sd_event_source_get_event(source->services->timer), on_timer, meter,
                      &meter->timer);
    if (r >= 0)
        r = event_report_open(&meter->report, source->events, recipe->definition.name);
    if (r < 0) {
        meter_free(meter);
        return r;
    }
    event_report_open_like(&meter->trouble, &meter->report);
    *ret = meter;
    return 0;
}

bool meter_fits(const Meter *meter, const Recipe *recipe) {
    const Definition *own = &meter->recipe->definition, *other = &recipe->definition;
    bool fits = own->measure == other->measure && streq(own->name, other->name) &&
                own->n_by == other->n_by && meter->recipe->owner_kind == recipe->owner_kind;

    for (size_t i = 0; fits && i < own->n_by; i++)
        fits = streq(own->by[i].label, other->by[i].label);
    return fits;
}

static bool may_overlap(const Meter *meter, const Recipe *recipe) {
    return meter->rows && recipe->shape.n_cpus == meter->rig->recipe->shape.n_cpus &&
           !recipe_has_rewritten_file(recipe);
}

static uint64_t digest_selection(const SectionConfig *section) {
    const List *lists[] = {&section->cgroups, &section->processes, &section->exclude};
    uint64_t digest = 1;

    FOREACH(list, lists, ELEMENTSOF(lists)) {
        FOREACH(glob, (*list)->items, (*list)->n)
            digest = hash_text(digest, glob->text);
        digest = hash_text(digest, "");
    }
    return digest;
}

void meter_use(Meter *meter, Recipe *recipe, Charger *names) {
    uint64_t selection = digest_selection(meter->source->settings);

    if (recipe->digest != meter->recipe->digest)
        rig_free(TAKE_PTR(meter->successor));
    if (recipe->failure || (recipe->digest != meter->recipe->digest && !may_overlap(meter, recipe)))
        drop_rigs(meter);
    recipe_ref(recipe);
    recipe_unref(meter->recipe);
    meter->recipe = recipe;
    meter->names = recipe->owner_kind == OWNER_MACHINE ? NULL : names;
    failure_set(&meter->failure, NULL);
    if (meter->rows && selection != meter->selection)
        rows_reconsider(meter->rows, true);
    meter->selection = selection;
    meter->may_have_room = true;
    tallies_reconfigure(&meter->tallies, &recipe->definition);
}

static int start_counting(Meter *meter) {
    const Tracer *tracer = meter->rig->tracer;

    int r = losses_start(&meter->losses, meter->recipe);
    if (r >= 0)
        r = sd_event_add_io(sd_event_source_get_event(meter->timer), &meter->news, tracer->news_fd,
                            EPOLLIN, on_news, meter);
    if (r >= 0 && !(meter->rows = rows_new(tracer)))
        r = -ENOMEM;
    return r;
}

/* Takes the failure. */
static void fail(Meter *meter, Failure *failure) {
    meter->failure = failure;
    drop_rigs(meter);
}

static void hand_over(Meter *meter) {
    rig_hand_over(meter->rig, meter->successor);
    meter_drain(meter);
    losses_hand_over(&meter->losses, meter->rig->tracer, meter->successor->tracer);
    drop_rig(meter);
    meter->rig = TAKE_PTR(meter->successor);
}

static void follow_rig(Meter *meter, Budget *budget) {
    Recipe *recipe = meter->recipe;
    bool by_name = meter->names && recipe->owner_kind == OWNER_NAME;
    bool is_outdated = meter->rows && meter->rig->recipe->digest != recipe->digest;
    Rig **slot = is_outdated ? &meter->successor : &meter->rig;

    int r = *slot ? 0
                  : rig_new(meter->source, budget,
                            by_name ? meter->names->programs->processes_fd : -1, slot);
    Rig *rig = *slot;
    if (r >= 0 && !rig->recipe)
        rig->starts_muted = is_outdated;
    if (r >= 0 && !rig->is_busy && !rig->failure &&
        (!rig->recipe || rig->recipe->hooks_digest != recipe->hooks_digest))
        rig_set_up(rig, recipe);
    if (r >= 0 && rig->is_busy)
        return;

    if (r >= 0 && !rig->failure && is_outdated)
        hand_over(meter);
    if (r >= 0 && !rig->failure && !meter->rows)
        r = start_counting(meter);
    if (r < 0)
        fail(meter, failure_from_errno(r, "setting up the BPF programs"));
    else if (rig->failure)
        fail(meter, failure_ref(rig->failure));
}

/* Also for those that could not be had before. */
static int open_sheets(Meter *meter) {
    int result = meter->names ? 0 : tallies_open_sheet(&meter->tallies, NULL);

    TAILQ_EACH(target, &meter->source->targets->targets, link) {
        int r = meter->names ? tallies_open_sheet(&meter->tallies, target) : 0;

        result = r < 0 ? r : result;
    }
    return result;
}

bool meter_update(Meter *meter, Budget *budget) {
    const Recipe *recipe = meter->recipe;
    const Source *source = meter->source;
    Failure *failure = recipe->failure ? recipe->failure
                       : meter->names  ? meter->names->failure
                                       : NULL;
    bool has_names = !meter->names || charger_is_settled(meter->names);

    if (!failure && !meter->failure && has_names)
        follow_rig(meter, budget);
    tallies_show(&meter->tallies, meter->rows);
    if (failure || (failure = meter->failure)) {
        event_report_set(&meter->report,
                         event_state_after(failure, section_may_lack(source->settings, false)),
                         failure);
        event_report_set(&meter->trouble, EVENT_NONE, NULL);
        return true;
    }

    int r = open_sheets(meter);
    (void)event_report_set_error(&meter->trouble, r < 0 ? r : meter->error, meter->tallies.name);
    failure = recipe_shortfall(recipe) ? recipe_shortfall(recipe)
              : meter->names           ? source->targets->failure
                                       : NULL;
    bool is_idle = recipe_is_idle(recipe) || LIST_EMPTY(&meter->tallies.sheets);
    event_report_set(&meter->report,
                     !meter->rows ? EVENT_STARTING
                     : failure    ? EVENT_FAILED
                     : is_idle    ? EVENT_IDLE
                                  : EVENT_COUNTING,
                     meter->rows ? failure : NULL);
    return meter->rows && !meter->rig->is_busy && !meter->successor;
}

/* A name that another metric has is the event's failure, and not the target's. */
int meter_add_target(Meter *meter, Target *target) {
    int r =
        meter->names && !meter->recipe->failure ? tallies_open_sheet(&meter->tallies, target) : 0;

    meter->may_have_room = true;
    return r == -EEXIST ? 0 : r;
}

void meter_remove_target(Meter *meter, const Target *target) {
    tallies_close_sheet(&meter->tallies, target);
    meter->may_have_room = true;
}
