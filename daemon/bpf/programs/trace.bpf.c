/* SPDX-License-Identifier: MIT */
/* Counts, sums and times the hits of one hook; see trace_layout.h. It needs no BTF. */
#include <linux/errno.h>

#include "bpf/programs/operands.h"

/* The loader replaces them all with the tracer's own. */
MAP(pmud_cpus, ARRAY, 4, 4, 1, 0);
MAP(pmud_rows, ARRAY, 4, 4, 1, 0);
MAP(pmud_owners, HASH, 4, 4, 1, 0);
MAP(pmud_keys, HASH, 4, 4, 1, 0);
MAP(pmud_free_owners, QUEUE, 0, 4, 1, 0);
MAP(pmud_free_keys, QUEUE, 0, 4, 1, 0);
MAP(pmud_news, RINGBUF, 0, 0, 1, 0);
MAP(pmud_spans, LRU_HASH, 4, 4, 1, 0);

#define NO_ROW (ROW_IGNORED - 1)
#define PAGE_PLACE(address) (((address)&4095) + 1)
#define KEY_SIZE (offsetof(RowKey, words) + spec.shape.key_words * sizeof(__u64))

static __always_inline void miss(TraceCpu *cpu, Miss reason) {
    __sync_fetch_and_add(&cpu->missed[reason], 1);
}

/* The news has its place before the row can be found, so an owner's precedes its keys'. */
static __always_inline __u32 find_row(void *table, void *free_rows, const void *key, __u32 size) {
    __u32 row, *known = bpf_map_lookup_elem(table, key);

    if (known)
        return *known;
    if (bpf_map_pop_elem(free_rows, &row) != 0)
        return NO_ROW;

    RowNews *news = bpf_ringbuf_reserve(&pmud_news, offsetof(RowNews, key) + size, 0);
    if (news && bpf_map_update_elem(table, key, &row, BPF_NOEXIST) == 0) {
        news->row = row;
        bpf_probe_read_kernel(&news->key, size, key);
        bpf_ringbuf_submit(news, 0);
        return row;
    }

    /* Another CPU was first, or the table is full. */
    if (news)
        bpf_ringbuf_discard(news, BPF_RB_NO_WAKEUP);
    bpf_map_push_elem(free_rows, &row, 0);
    known = bpf_map_lookup_elem(table, key);
    return known ? *known : NO_ROW;
}

/* NO_ROW if there is no room for it, and ROW_IGNORED if nobody wants it. */
static __always_inline __u32 find_owner(const Subject *subject) {
    return spec.shape.owner_kind == OWNER_MACHINE
               ? 0
               : find_row(&pmud_owners, &pmud_free_owners, &subject->owner, sizeof(OwnerKey));
}

static __always_inline TraceRow *row_on_this_cpu(__u32 number) {
    __u32 stripe = bpf_get_smp_processor_id() & (spec.shape.n_stripes - 1);
    __u32 index = stripe * spec.shape.n_rows + number;

    return bpf_map_lookup_elem(&pmud_rows, &index);
}

static __always_inline void miss_in_row(TraceCpu *cpu, __u32 number, Miss reason) {
    TraceRow *row = number < NO_ROW ? row_on_this_cpu(number) : NULL;

    if (row)
        __sync_fetch_and_add(&row->missed[reason], 1);
    else if (number != ROW_IGNORED)
        miss(cpu, reason);
}

/* pmud subtracts what it has taken, so the additions have to be atomic. */
static __always_inline void add(__u32 number, __u64 value) {
    TraceRow *row = row_on_this_cpu(number);

    if (!row)
        return;
    if (spec.shape.has_bins) {
        __u64 bin = bin_of(value);

        OPAQUE(bin);
        if (bin < TRACE_BINS)
            __sync_fetch_and_add(&row->bins[bin], 1);
    }
    if (spec.shape.has_value)
        __sync_fetch_and_add(&row->sum, value);
    __sync_fetch_and_add(&row->count, 1);
}

static __always_inline void record(TraceCpu *cpu, Subject *subject, __u64 value) {
    if (ONCE(cpu->is_muted))
        return;
    if (subject->in_interrupt) {
        __sync_fetch_and_add(&cpu->unattributed, 1);
        return;
    }

    __u32 row = find_owner(subject);
    if (row == ROW_IGNORED)
        return;
    if (row == NO_ROW)
        return miss(cpu, MISS_NO_ROOM);
    if (subject->is_unreadable)
        return miss_in_row(cpu, row, MISS_UNREADABLE);
    /* An unsigned one this large is an error code too, and two of them would wrap the sum. */
    if ((__s64)value < 0)
        return miss_in_row(cpu, row, MISS_NEGATIVE);

    if (spec.shape.key_words > 0) {
        subject->key.owner_row = row;
        __u32 of_key = find_row(&pmud_keys, &pmud_free_keys, &subject->key, KEY_SIZE);
        if (of_key != NO_ROW)
            row = of_key;
    }
    add(row, value);
}

/* Only the words in use are ever read. */
static __always_inline void copy_subject(Subject *to, const Subject *from) {
    __builtin_memcpy(to, from, offsetof(Subject, key.words));
#pragma unroll
    for (__u32 i = 0; i < KEY_WORDS; i++)
        if (i < spec.shape.key_words)
            to->key.words[i] = from->key.words[i];
}

static __always_inline void take_owner(Subject *subject) {
    if (spec.shape.owner_kind == OWNER_CGROUP)
        get_current_cgroup(&subject->owner);
    else if (spec.shape.owner_kind == OWNER_NAME)
        get_current_name(&subject->owner);
}

static __always_inline void describe(Hit *hit, Subject *subject) {
    if (spec.task_level != 0)
        subject->in_interrupt =
            is_below(0, PAGE_PLACE(read_kernel(hit, hit->context, 8)) ^ spec.task_level);
    take_owner(subject);
    read_key(hit, subject->key.words);
    subject->is_unreadable = is_below(0, hit->errors);
}

static __always_inline void observe(TraceCpu *cpu, Hit *hit, Subject *subject) {
    if (!run_filter(hit, &subject->outcomes))
        return;

    __u64 value = spec.value.kind != OPERAND_NONE ? read_integer(hit, &spec.value) : 0;
    describe(hit, subject);
    record(cpu, subject, value);
}

static __always_inline bool close_span(TraceCpu *cpu, const void *match) {
    __sync_fetch_and_add(&cpu->closed, 1);
    if (bpf_map_delete_elem(&pmud_spans, match) == 0)
        return true;
    __sync_fetch_and_add(&cpu->opened, 1);
    return false;
}

/* The map makes room by forgetting its oldest spans, which pmud finds out by counting the rest. */
static __always_inline void open_span(TraceCpu *cpu, const void *match, const void *value) {
    if (bpf_map_update_elem(&pmud_spans, match, value, BPF_ANY) == 0)
        __sync_fetch_and_add(&cpu->opened, 1);
    else
        miss(cpu, MISS_NO_ROOM);
}

static __always_inline void abandon(TraceCpu *cpu, const __u64 *match) {
    const Subject *span = bpf_map_lookup_elem(&pmud_spans, match);

    if (!span)
        return;
    __u32 row = span->in_interrupt ? NO_ROW : find_owner(span);
    if (close_span(cpu, match) && !ONCE(cpu->is_muted))
        miss_in_row(cpu, row, MISS_UNFINISHED);
}

/* Even a start that is not wanted ends the last one, or its end would be taken for that one's. */
static __always_inline void start(TraceCpu *cpu, Hit *hit, const __u64 *match, Subject *subject) {
    abandon(cpu, match);
    if (!run_filter(hit, &subject->outcomes))
        return;
    describe(hit, subject);
    if (!subject->in_interrupt && find_owner(subject) == ROW_IGNORED)
        return;
    subject->time = bpf_ktime_get_ns();
    open_span(cpu, match, subject);
}

/* The clocks of two CPUs may differ by some nanoseconds. */
static __always_inline __u64 time_since(__u64 then, __u64 now) {
    return (now - then) & -is_below(then, now);
}

static __always_inline void end(TraceCpu *cpu, Hit *hit, const __u64 *match, Subject *subject) {
    const Subject *span = bpf_map_lookup_elem(&pmud_spans, match);

    if (!span)
        return;
    __u64 now = bpf_ktime_get_ns();
    copy_subject(subject, span);
    if (!close_span(cpu, match) || subject->time == 0)
        return;

    if (!run_filter(hit, &subject->outcomes) && !subject->is_unreadable)
        return;
    read_key(hit, subject->key.words);
    subject->is_unreadable |= is_below(0, hit->errors);
    record(cpu, subject, time_since(subject->time, now));
}

/* A task's wait begins when it leaves the CPU, and again when it is woken, so nothing has to know
 * whether it slept. Only the running task's owner can be had, so a wait is kept with the CPU until
 * the task leaves that, or pmud flushes it. */

static __always_inline void start_waiting(TraceCpu *cpu, __u64 task, Waiter waiter, bool wakes) {
    Waiter *known = bpf_map_lookup_elem(&pmud_spans, &task);

    if (!known)
        open_span(cpu, &task, &waiter);
    else if (!wakes || !known->is_preempted)
        *known = waiter;
}

static __always_inline void record_wait(TraceCpu *cpu, Subject *subject) {
    __u64 wait = cpu->wait;

    if (wait == 0)
        return;
    take_owner(subject);
    record(cpu, subject, wait - 1);
    cpu->wait = 0;
}

static __always_inline void switch_tasks(TraceCpu *cpu, const __u64 *arguments, Subject *subject) {
    __u64 now = bpf_ktime_get_ns(), last = arguments[1], next = arguments[2];

    record_wait(cpu, subject);
    if ((__u32)bpf_get_current_pid_tgid() == 0)
        cpu->idle_task = last;
    else
        start_waiting(cpu, last, (Waiter){now, arguments[0]}, false);
    if (next == cpu->idle_task)
        return;

    Waiter *waiter = bpf_map_lookup_elem(&pmud_spans, &next);
    if (!waiter) {
        cpu->unknown_tasks++;
        return;
    }
    if (waiter->since != 0)
        cpu->wait = time_since(waiter->since, now) + 1;
    *waiter = (Waiter){0};
    if (spec.shape.owner_kind == OWNER_MACHINE)
        record_wait(cpu, subject);
}

/* A block request is known by its address, which only the raw tracepoints give, and has its device
 * from the record of the same hit, which comes first. One that waits in a queue is issued by
 * whoever comes next, so it keeps the owner that made or queued it. */

/* One that has been issued, and is met again, is a later request at the same address. */
static __always_inline Subject *find_request(TraceCpu *cpu, const __u64 *match) {
    Subject *known = bpf_map_lookup_elem(&pmud_spans, match);

    if (!known || known->time == 0)
        return known;
    abandon(cpu, match);
    return NULL;
}

static __always_inline void requeue_request(const __u64 *match) {
    Subject *known = bpf_map_lookup_elem(&pmud_spans, match);

    if (known)
        known->time = 0;
}

static __always_inline void queue_request(TraceCpu *cpu, const __u64 *match, Subject *subject) {
    if (find_request(cpu, match)) {
        if (spec.action == ACTION_REQUEST_QUEUED)
            return;
        close_span(cpu, match);
    }
    take_owner(subject);
    open_span(cpu, match, subject);
}

static __always_inline void issue_request(TraceCpu *cpu, const __u64 *match, Subject *subject) {
    Subject *queued = find_request(cpu, match);

    copy_subject(subject, &cpu->request);
    if (!ONCE(cpu->has_request)) {
        close_span(cpu, match);
        return miss(cpu, MISS_DROPPED);
    }
    cpu->has_request = false;
    subject->time = bpf_ktime_get_ns();
    /* Such a one is the kernel's own, like a flush that serves several tasks. */
    if (!queued && spec.sees_requests_made)
        subject->in_interrupt = true;
    if (!queued)
        return open_span(cpu, match, subject);
    subject->owner = queued->owner;
    subject->in_interrupt = queued->in_interrupt;
    copy_subject(queued, subject);
}

static __always_inline void handle_span(TraceCpu *cpu, Hit *hit, Subject *subject) {
    __u64 match[FIELDS_MAX] = {0};

#pragma nounroll
    for (__u64 i = 0; i < spec.shape.match_words; i++)
        match[i] = read_integer(hit, &spec.matches[i]);

    if (spec.action == ACTION_START)
        start(cpu, hit, match, subject);
    else if (spec.action == ACTION_END)
        end(cpu, hit, match, subject);
    else if (spec.action == ACTION_ABANDON)
        abandon(cpu, match);
    else if (spec.action == ACTION_REQUEST_MADE || spec.action == ACTION_REQUEST_QUEUED)
        queue_request(cpu, match, subject);
    else if (spec.action == ACTION_REQUEST_MERGED)
        close_span(cpu, match);
    else if (spec.action == ACTION_REQUEST_REQUEUED)
        requeue_request(match);
    else if (spec.action == ACTION_REQUEST_ISSUED)
        issue_request(cpu, match, subject);
}

static __always_inline TraceCpu *this_cpu(void) {
    __u32 number = bpf_get_smp_processor_id();

    return bpf_map_lookup_elem(&pmud_cpus, &number);
}

static __noinline void handle(const char *context) {
    TraceCpu *cpu = this_cpu();
    Hit hit = {context};
    Subject subject = {0};

    if (!cpu)
        return;
    /* A witness is attached after its hook, and so runs after it. */
    if (spec.witness != 0 && spec.action == ACTION_WITNESS)
        cpu->fired[spec.witness - 1]++;
    else if (spec.witness != 0)
        cpu->seen[spec.witness - 1] += is_below(0, cpu->fired[spec.witness - 1]);

    if (spec.action == ACTION_OBSERVE)
        observe(cpu, &hit, &subject);
    else if (spec.action == ACTION_CALIBRATE)
        cpu->task_level = PAGE_PLACE(read_kernel(&hit, context, 8));
    else if (spec.action == ACTION_TASK_FLUSH)
        record_wait(cpu, &subject);
    else if (spec.action == ACTION_REQUEST_DESCRIBED) {
        describe(&hit, &subject);
        copy_subject(&cpu->request, &subject);
        cpu->has_request = true;
    } else if (spec.action != ACTION_WITNESS)
        handle_span(cpu, &hit, &subject);
}

/* With any other result than 1, the kernel hides the hit from every counter. */
SEC("tracepoint") int pmud_tracepoint(void *context) {
    handle(context);
    return 1;
}

SEC("kprobe") int pmud_probe(void *context) {
    handle(context);
    return 1;
}

SEC("raw_tp") int pmud_raw(void *context) {
    handle(context);
    return 0;
}

SEC("raw_tp") int pmud_runqueue(const __u64 *arguments) {
    TraceCpu *cpu = this_cpu();
    Subject subject = {0};

    if (cpu && spec.action == ACTION_TASK_WAKES)
        start_waiting(cpu, arguments[0], (Waiter){bpf_ktime_get_ns()}, true);
    else if (cpu)
        switch_tasks(cpu, arguments, &subject);
    return 0;
}
