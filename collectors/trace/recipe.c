/* SPDX-License-Identifier: MIT */
#include "collectors/trace/recipe.h"

#include <linux/perf_event.h>

#include "metrics/histogram.h"
#include "perf/event/tracefs.h"

/* Rows for max_targets owners, and for some that pmud has yet to look at. */
#define LEAST_OWNERS 1024
#define OWNERS_MAX 65536
#define SPARE_OWNERS 64
/* What all stripes may take together, unless the first alone takes more. */
#define LEAST_STRIPES_SIZE ((size_t)2 << 20)
#define STRIPES_SIZE_PER_CPU ((size_t)64 << 10)
#define STRIPES_MAX 32
/* The kernel sets up to half as many aside for each CPU. */
#define SPANS_PER_CPU 256

_Static_assert(HISTOGRAM_BINS == TRACE_BINS, "a row has room for each bin");

static void recipe_free(Recipe *recipe) {
    definition_done(&recipe->definition);
    failure_unref(recipe->failure);
    FOREACH(point, recipe->points, ELEMENTSOF(recipe->points))
        point_done(point);
    free(recipe->hooks);
    free(recipe);
}
DEFINE_REFERENCES(Recipe, recipe, recipe_free)

static Failure *add_hook(Recipe *recipe, const Hook *hook) {
    Hook *slot = APPEND(recipe->hooks, recipe->n_hooks);

    if (!slot)
        return failure_from_errno(-ENOMEM, "%s", recipe->definition.name);
    *slot = *hook;
    return NULL;
}

static Failure *add_raw(Recipe *recipe, const char *tracepoint, Action action, Operand match) {
    return add_hook(recipe, &(Hook){HOOK_RAW, tracepoint,
                                    .spec = {.action = action, .matches = {match}, .passes = {1}}});
}

/* The kernel skips a tracepoint's program while another one is running on the CPU, and old kernels
 * do not count that. A system call interrupts nothing, and has no raw tracepoint of its own. */
static bool needs_witness(const Point *point, Action action) {
    return point->kind == POINT_TRACEPOINT && !startswith(point->name, "syscalls:") &&
           action != ACTION_REQUEST_DESCRIBED;
}

static Failure *add_place(Recipe *recipe, const Clauses *clauses, const ProbePlace *place) {
    const Point *point = clauses->point;

    assert(point->name);
    const char *bare_name = strchr(point->name, ':') + 1;
    Hook hook = {HOOK_TRACEPOINT, point->name, {PERF_TYPE_TRACEPOINT, {point->format.id}}};

    Failure *failure = compile_clauses(clauses, place, &hook.spec, recipe->keys);
    if (failure || (point->places && !place))
        return failure;
    if (place) {
        hook.kind = HOOK_PROBE;
        hook.encoding = point->kind == POINT_RETURN ? place->return_encoding : place->encoding;
        hook.file = place->file;
    } else if (point->kind == POINT_ANY_SYSCALL) {
        hook = (Hook){HOOK_RAW, bare_name, .spec = hook.spec};
        hook.spec.compat = find_compat_flag();
    }
    hook.tells_interrupts = hook.kind == HOOK_TRACEPOINT && recipe->owner_kind != OWNER_MACHINE &&
                            clauses->action != ACTION_END &&
                            tracepoint_may_hit_bystanders(point->name);
    if (needs_witness(point, clauses->action))
        hook.spec.witness = (uint32_t)(point - recipe->points) + 1;

    failure = add_hook(recipe, &hook);
    if (failure || hook.spec.witness == 0)
        return failure;
    return add_hook(recipe,
                    &(Hook){HOOK_RAW, bare_name,
                            .spec = {.action = ACTION_WITNESS, .witness = hook.spec.witness}});
}

static Failure *add_point(Recipe *recipe, const Clauses *clauses) {
    const ProbePlaces *places = clauses->point->places;
    Failure *failure = NULL;

    if (!places || places->n == 0)
        return add_place(recipe, clauses, NULL);
    if (places->n > PLACES_MAX)
        return failure_new(REASON_UNSUPPORTED, 0, "probe something that is inlined less often",
                           "%s is in %zu places, and pmud takes %d at most", clauses->point->name,
                           places->n, PLACES_MAX);
    FOREACH(place, places->items, places->n)
        if (!failure)
            failure = add_place(recipe, clauses, place);
    return failure;
}

static Failure *add_runqueue_hooks(Recipe *recipe) {
    static const struct {
        const char *tracepoint;
        Action action;
    } hooks[] = {{"sched_wakeup", ACTION_TASK_WAKES},
                 {"sched_wakeup_new", ACTION_TASK_WAKES},
                 {"sched_switch", ACTION_TASK_SWITCH},
                 {NULL, ACTION_TASK_FLUSH}};
    Failure *failure = NULL;

    FOREACH(hook, hooks, ELEMENTSOF(hooks) - (recipe->owner_kind == OWNER_MACHINE))
        if (!failure)
            failure = add_raw(recipe, hook->tracepoint, hook->action, (Operand){0});
    return failure;
}

static Failure *add_request_hooks(Recipe *recipe, const Clauses *clauses) {
    const Operand request = {OPERAND_CONTEXT, 64, .size = 8};
    bool has_owners = recipe->owner_kind != OWNER_MACHINE;

    if (kernel_precedes(5, 11))
        return failure_new(REASON_UNSUPPORTED, 0, "use Linux 5.11 or later",
                           "this kernel's block tracepoints have other arguments");

    Failure *failure = add_raw(recipe, "block_rq_complete", ACTION_END, request);
    if (!failure)
        failure = add_raw(recipe, "block_rq_requeue", ACTION_REQUEST_REQUEUED, request);
    if (!failure && has_owners)
        failure = add_raw(recipe, "block_rq_merge", ACTION_REQUEST_MERGED, request);
    if (!failure)
        failure = add_point(recipe, clauses);
    if (!failure)
        failure = add_raw(recipe, "block_rq_issue", ACTION_REQUEST_ISSUED, request);
    if (failure || !has_owners)
        return failure;
    if (!recipe->sees_requests_made)
        return add_raw(recipe, "block_rq_insert", ACTION_REQUEST_QUEUED, request);
    recipe->hooks[recipe->n_hooks - 1].spec.sees_requests_made = true;
    return add_raw(recipe, "block_io_start", ACTION_REQUEST_MADE, request);
}

/* What ends a span is attached before what starts one, or a start could be taken for a later end's.
 */
static Failure *add_hooks(Recipe *recipe, const char *sysfs) {
    const Definition *definition = &recipe->definition;
    Clauses start = {definition, sysfs, recipe->points, ACTION_START};
    Clauses end = {definition, sysfs, recipe->points + 1, ACTION_END};
    Failure *failure = NULL;

    if (definition->span == SPAN_RUNQUEUE)
        return add_runqueue_hooks(recipe);
    if (definition->span == SPAN_NONE || definition->span == SPAN_REQUEST) {
        start.action = definition->span == SPAN_NONE ? ACTION_OBSERVE : ACTION_REQUEST_DESCRIBED;
        return definition->span == SPAN_NONE ? add_point(recipe, &start)
                                             : add_request_hooks(recipe, &start);
    }

    /* The start lays out the key, in which the end has a word for the result. */
    const ProbePlaces *places = start.point->places;
    failure = compile_clauses(&start, places && places->n > 0 ? places->items : NULL,
                              &(HookSpec){0}, recipe->keys);
    if (!failure && definition->n_on == 0 && definition->span != SPAN_FUNCTION)
        failure = add_raw(recipe, "sched_process_exit", ACTION_ABANDON, THREAD_OPERAND);
    if (!failure)
        failure = add_point(recipe, &end);
    return failure ? failure : add_point(recipe, &start);
}

static Failure *find_points(PointFinder *finder, Recipe *recipe) {
    const Definition *definition = &recipe->definition;
    const EventSpec *written = definition->points.items;
    Point *start = recipe->points, *end = start + 1;

    if (definition->span == SPAN_RUNQUEUE)
        return NULL;
    if (definition->span == SPAN_SYSCALL)
        return point_find_syscall(finder, written, start, end);
    if (recipe->owner_kind != OWNER_MACHINE && tracepoint_adds_nanoseconds(written->text))
        return explain_other_task();

    Failure *failure = point_find(finder, written, start);
    if (!failure && definition->span == SPAN_REQUEST)
        recipe->sees_requests_made =
            tracefs_id(finder->tracefs, "block:block_io_start", &(uint64_t){0}) >= 0;
    if (!failure && definition->span == SPAN_POINTS)
        failure = point_find(finder, written + 1, end);
    if (!failure && definition->span == SPAN_FUNCTION)
        failure = point_find_return(start, end);
    return failure;
}

static uint32_t count_spans(const Definition *definition, uint64_t max_keys, uint32_t n_cpus) {
    if (definition->span == SPAN_NONE)
        return 0;

    uint64_t per_key = definition->span == SPAN_REQUEST ? 4 : 8;
    return (uint32_t)MAX(per_key * MAX(max_keys, 1024), (uint64_t)n_cpus * SPANS_PER_CPU);
}

/* The kernel keeps keys for each owner, of which a target may have several, and for owners that
 * will turn out to be unwanted. So it has room for more than pmud will serve. */
static TracerShape choose_shape(const Recipe *recipe, const SectionConfig *section,
                                uint32_t n_cpus) {
    const Definition *definition = &recipe->definition;
    uint64_t max_keys = ((const TraceSettings *)section->own)->max_keys;
    bool has_bins = definition->measure >= MEASURE_HISTOGRAM;
    TracerShape shape = {
        .owner_kind = recipe->owner_kind,
        .n_owner_rows =
            recipe->owner_kind == OWNER_MACHINE
                ? 1
                : (uint32_t)MIN(MAX(section->max_targets, LEAST_OWNERS), OWNERS_MAX) + SPARE_OWNERS,
        .n_stripes = 1,
        .match_words = definition->span == SPAN_FUNCTION ? 2 : (uint32_t)MAX(definition->n_on, 1),
        .has_value = definition->measure != MEASURE_COUNT,
        .has_bins = has_bins,
        .n_spans = count_spans(definition, max_keys, n_cpus),
        .keeps_waiters = definition->span == SPAN_RUNQUEUE,
        .n_cpus = n_cpus};

    FOREACH(key, recipe->keys, definition->n_by)
        shape.key_words = (uint32_t)(key->word + key->n_words);
    uint64_t n_keys = recipe->owner_kind == OWNER_MACHINE
                          ? 2 * max_keys
                          : max_keys + MAX(max_keys, 1024) / (has_bins ? 4 : 1);
    shape.n_rows = shape.n_owner_rows + (definition->n_by > 0 ? (uint32_t)n_keys : 0);
    while (shape.n_stripes < MIN(n_cpus, STRIPES_MAX) &&
           (size_t)2 * shape.n_stripes * shape.n_rows * tracer_row_size(&shape) <=
               MAX(LEAST_STRIPES_SIZE, n_cpus * STRIPES_SIZE_PER_CPU))
        shape.n_stripes *= 2;
    return shape;
}

static void seal(Recipe *recipe) {
    recipe->digest =
        hash_text(hash_bytes(1, &recipe->shape, sizeof(recipe->shape)), recipe->definition.text);
    FOREACH(hook, recipe->hooks, recipe->n_hooks) {
        hook->spec.shape = recipe->shape;
        hook->identity =
            hash_bytes(hook->file ? hook->file->version : 1, &hook->spec, sizeof(hook->spec));
        hook->identity =
            hash_bytes(hook->identity, hook->encoding.config, sizeof(hook->encoding.config));
        hook->identity = hash_text(hook->identity, hook->tracepoint);
        uint64_t *digest = hook->file ? &recipe->hooks_digest : &recipe->digest;
        *digest = hash_bytes(*digest, &hook->identity, sizeof(hook->identity));
    }
    recipe->hooks_digest += recipe->digest;
}

Recipe *recipe_new(PointFinder *finder, Definition *definition, uint32_t n_cpus,
                   Failure *obstacle) {
    const SectionConfig *section = finder->discovery->section;
    Recipe *recipe = recipe_ref(calloc(1, sizeof(Recipe)));

    if (!recipe)
        return NULL;
    recipe->definition = TAKE_STRUCT(*definition);
    if (section_has_targets(section) && !recipe->definition.for_machine) {
        recipe->owner_kind = section->cgroups.n > 0 ? OWNER_CGROUP : OWNER_NAME;
        recipe->failure = failure_ref(obstacle);
    }
    if (!recipe->failure)
        recipe->failure = find_points(finder, recipe);
    if (!recipe->failure)
        recipe->failure = add_hooks(recipe, finder->discovery->config->sysfs);
    if (recipe->failure) {
        free(TAKE_PTR(recipe->hooks));
        recipe->n_hooks = 0;
        return recipe;
    }
    recipe->shape = choose_shape(recipe, section, n_cpus);
    seal(recipe);
    return recipe;
}

Failure *recipe_shortfall(const Recipe *recipe) {
    Failure *failure = recipe->points[0].own_places.shortfall;

    return failure ? failure : recipe->points[1].own_places.shortfall;
}

bool recipe_is_idle(const Recipe *recipe) {
    return recipe->points[0].own_places.is_idle || recipe->points[1].own_places.is_idle;
}

bool recipe_has_rewritten_file(const Recipe *recipe) {
    FOREACH(hook, recipe->hooks, recipe->n_hooks)
        if (hook->file && hook->file->rewritten)
            return true;
    return false;
}
