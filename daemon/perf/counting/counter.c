/* SPDX-License-Identifier: MIT */
#include "perf/counting/counter.h"

#include <errno.h>

#include "base/buffer.h"
#include "perf/counting/counter_pool.h"
#include "perf/counting/group.h"

static int switch_on(Resource *resource, void *code) {
    ((Counter *)resource)->code = event_code_ref(code);
    return 0;
}

static void switch_off(Resource *resource) {
    Counter *counter = (Counter *)resource;

    group_leave(counter);
    if (counter->turn)
        pool_forget(counter);
    event_code_unref(counter->code);
    failure_unref(counter->failure);
    workload_unref(counter->workload);
}

static const char *state_of(const Resource *resource) {
    const Counter *counter = (const Counter *)resource;

    if (counter->state == COUNTER_OPEN)
        return "on";
    if (counter->state == COUNTER_PAUSED)
        return "paused";
    if (counter->state == COUNTER_ENDED)
        return "ended";
    if (counter->failure)
        return "failed";
    return counter->state == COUNTER_WAITING ? "waiting" : "starting";
}

int counter_lease(Lease *lease, Resources *resources, const CounterRequest *request,
                  ResourceUser *user) {
    static const ResourceKind kind = {"counter", sizeof(Counter), .switch_on = switch_on,
                                      .switch_off = switch_off, .state = state_of};
    AUTO_BUFFER Buffer key = {0}, name = {0};

    buffer_printf(&key, "%s@%s%s %s", request->workload->key, request->place,
                  or_empty(request->group_key), request->code->key);
    buffer_printf(&name, "%s@%s", request->code->name, request->place);
    if (request->workload->kind != WORKLOAD_MACHINE)
        buffer_printf(&name, " %s", request->workload->name);
    if (request->workload->pid != 0)
        buffer_printf(&name, "[%d]",
                      request->workload->tid != 0 ? request->workload->tid
                                                  : request->workload->pid);
    if (!buffer_text(&key) || !buffer_text(&name))
        return -ENOMEM;

    int r =
        lease_take(lease, resources,
                   &(ResourceRequest){&kind, key.data, name.data, .argument = request->code}, user);
    if (r < 0)
        return r;

    Counter *counter = counter_of(lease);
    counter->cpu = request->cpu;
    workload_unref(TAKE(counter->workload, workload_ref(request->workload)));
    if (counter->state == COUNTER_LOST || counter->state == COUNTER_FAILED)
        counter->state = COUNTER_WANTED;
    if (!counter->code->traits.slots.name)
        return 0;
    counter->accumulator.least_running = request->slice_length * 1000 / 2;
    return counter->state == COUNTER_PAUSED ? 0 : pool_request(counter);
}

void counter_set_state(Counter *counter, CounterState state, Failure *failure) {
    counter->state = state;
    failure_set(&counter->failure, failure);
    if (state == COUNTER_FAILED && counter->turn)
        pool_release(counter);
    resource_notify_users(&counter->resource);
}

void counter_account_wait(Counter *counter) {
    usec_t now = now_usec();

    accumulator_wait(&counter->accumulator, (now - TAKE(counter->accounted_at, now)) * 1000);
    /* An outage is no basis for an estimate. */
    if (counter->state == COUNTER_PAUSED ||
        (counter->failure && counter->failure->reason != REASON_NEVER_RAN))
        accumulator_write_off(&counter->accumulator);
}

void counter_read(Counter *counter, const Round *round) {
    if (counter->state == COUNTER_OPEN && counter->group->round != round->id)
        group_read(counter->group, round);
    else if (counter->state == COUNTER_PAUSED || (counter->state != COUNTER_OPEN && counter->turn))
        counter_account_wait(counter);
}

void counter_set_paused(Counter *counter, bool paused, const Round *round) {
    if (!event_code_is_hardware(counter->code) || paused == (counter->state == COUNTER_PAUSED))
        return;
    counter_read(counter, round);

    if (!paused) {
        counter_set_state(counter, COUNTER_WANTED, counter->failure);
        if (counter->turn && pool_request(counter) < 0)
            counter_set_state(counter, COUNTER_FAILED, failure_from_errno(-ENOMEM, "resuming"));
    } else if (counter->state != COUNTER_FAILED && counter->state != COUNTER_ENDED) {
        group_leave(counter);
        counter->accounted_at = now_usec();
        counter_set_state(counter, COUNTER_PAUSED, counter->failure);
        if (counter->turn)
            pool_release(counter);
    }
}
