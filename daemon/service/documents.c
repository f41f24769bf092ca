/* SPDX-License-Identifier: MIT */
#include "service/documents.h"

#include <inttypes.h>

#include "service/summary.h"

static json_t *describe_event(const EventStatus *status) {
    const Failure *failure = status->failure;

    return json_pack("{so ss so so so so so}", "event", json_text(status->name), "state",
                     event_state_name(status->state), "reason",
                     json_text(failure ? reason_name(failure->reason) : NULL), "errno",
                     json_text(failure ? errno_name(failure->error) : NULL), "cpu",
                     failure && failure->cpu >= 0 ? json_integer(failure->cpu) : json_null(),
                     "cause", json_text(failure ? failure->cause : NULL), "remedy",
                     json_text(failure ? failure->remedy : NULL));
}

static json_t *describe_section(const Section *section) {
    json_t *events = json_array(), *notes = json_array();
    const EventStatus *status;

    TAILQ_FOREACH(status, &section->events.list, link)
        if (status->state != EVENT_NONE)
            json_append(&events, describe_event(status));
    FOREACH(note, section->notes.items, section->notes.n)
        json_append(&notes, json_text(*note));
    if (section->targets.skipped_note[0])
        json_append(&notes, json_text(section->targets.skipped_note));
    if (section_has_targets(section->settings) && section->services->store.evictions->total > 0)
        json_append(&notes,
                    json_text("The totals of some removed targets were forgotten early, for "
                              "lack of room; see pmud_series_evicted_total"));
    return json_pack("{ss ss ss sf so so}", "section", section->name, "collector",
                     section->collector->type.name, "state", section_state_name(section->state),
                     "interval_seconds", (double)section->settings->interval / SECOND, "notes",
                     notes, "events", events);
}

int describe_sections(const Sampler *sampler, Buffer *out) {
    JsonList list = json_list_begin(out, "sections");
    const Section *section;

    TAILQ_FOREACH(section, &sampler->sections, link)
        json_list_add(&list, describe_section(section));
    return json_list_end(&list);
}

static json_t *describe_leases(const LeaseList *leases) {
    json_t *names = json_array();
    const Lease *lease;

    TAILQ_FOREACH(lease, leases, link)
        json_append(&names, json_text(lease->user->name));
    return names;
}

static json_t *describe_resource(const Resource *resource) {
    json_t *capacity =
        resource->capacity == SIZE_MAX ? json_null() : json_integer((json_int_t)resource->capacity);

    json_t *object = json_pack("{so ss ss so so so}", "name", json_text(resource->name), "kind",
                               resource->kind->name, "state", resource_state(resource), "capacity",
                               capacity, "users", describe_leases(&resource->users), "waiters",
                               describe_leases(&resource->waiters));

    if (resource->kind->describe)
        resource->kind->describe(resource, &object);
    return object;
}

static void list_resource(IndexKey *key, void *list) {
    json_list_add(list, describe_resource(CONTAINER_OF(key, Resource, key)));
}

static void list_shared_resource(IndexKey *key, void *list) {
    if (CONTAINER_OF(key, Resource, key)->kind->exported)
        list_resource(key, list);
}

int describe_resources(const Sampler *sampler, bool with_counters, Buffer *out) {
    JsonList list = json_list_begin(out, "resources");

    index_walk(&sampler->services.resources.index,
               with_counters ? list_resource : list_shared_resource, &list);
    return json_list_end(&list);
}

static void append_shared_resource(IndexKey *key, void *array) {
    const Resource *resource = CONTAINER_OF(key, Resource, key);

    if (resource->kind->exported)
        json_append(array, describe_resource(resource));
}

json_t *describe_status(const Sampler *sampler) {
    json_t *sections = json_array(), *resources = json_array();
    const Section *section;

    TAILQ_FOREACH(section, &sampler->sections, link) {
        json_t *object = describe_section(section), *metrics = json_array();

        section_prepare_snapshot(section);
        SOURCES_FOREACH(source, section)
            summarize_owner(&source->metrics, &metrics);
        summarize_owner(&section->analysis.owner, &metrics);
        json_put(&object, "metrics", metrics);
        json_append(&sections, object);
    }
    index_walk(&sampler->services.resources.index, append_shared_resource, &resources);
    return json_pack("{so sb so so}", "config_digest",
                     json_sprintf("%016" PRIx64, sampler->config->digest), "paused",
                     sampler->services.paused, "sections", sections, "resources", resources);
}
