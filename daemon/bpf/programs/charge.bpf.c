/* SPDX-License-Identifier: MIT */
/* Charges what each CPU's counters have counted to the task that leaves it; see charge_layout.h. It
 * reads no kernel structure, so it needs neither BTF nor tracefs, and runs under lockdown. */
#include <linux/sched.h>

#include "bpf/programs/common.h"

MAP(pmud_control, ARRAY, 4, sizeof(ChargeControl), 1, BPF_F_MMAPABLE);
MAP(pmud_cpus, ARRAY, 4, sizeof(ChargeCpu), 1, BPF_F_MMAPABLE);
MAP(pmud_counters, PERF_EVENT_ARRAY, 4, 4, 1, 0);
MAP(pmud_blocks, ARRAY_OF_MAPS, 4, 4, CHARGE_BLOCKS, 0);
MAP(pmud_owners, HASH, sizeof(OwnerKey), 4, 1, 0);
MAP(pmud_free, QUEUE, 0, 4, 1, 0);
MAP(pmud_news, RINGBUF, 0, 0, 1, 0);

#define IS_COUNT(step) ((step) >> 62 == 0)
#define IS_ERROR(value) ((value) >= (__u64)-4095)

static __always_inline __u32 announce(ChargeControl *control, const OwnerKey *key) {
    Announcement *news = bpf_ringbuf_reserve(&pmud_news, sizeof(Announcement), 0);
    __u32 slot, *known;

    if (!news) {
        __sync_fetch_and_add(&control->lost, 1);
        return NO_SLOT;
    }
    if (bpf_map_pop_elem(&pmud_free, &slot) != 0)
        slot = NO_SLOT;
    if (bpf_map_update_elem(&pmud_owners, key, &slot, BPF_NOEXIST) == 0) {
        *news = (Announcement){*key, slot};
        bpf_ringbuf_submit(news, 0);
        return slot;
    }

    /* Another CPU was first, or the table is full. */
    bpf_ringbuf_discard(news, BPF_RB_NO_WAKEUP);
    if (slot != NO_SLOT)
        bpf_map_push_elem(&pmud_free, &slot, 0);
    known = bpf_map_lookup_elem(&pmud_owners, key);
    if (!known)
        __sync_fetch_and_add(&control->lost, 1);
    return known ? *known : NO_SLOT;
}

/* Gives an index beyond every block if the owner has no slot. */
static __noinline __u32 row_of(ChargeControl *control, const OwnerKey *key) {
    __u32 *known = bpf_map_lookup_elem(&pmud_owners, key);
    __u32 slot = known ? *known : announce(control, key);

    return slot == NO_SLOT ? NO_SLOT : slot * control->n_cpus + bpf_get_smp_processor_id();
}

static __always_inline __u32 row_of_cgroup(ChargeControl *control) {
    OwnerKey key;

    if (!control->by_cgroup)
        return NO_SLOT;
    get_current_cgroup(&key);
    return row_of(control, &key);
}

static __always_inline __u32 row_of_process(ChargeControl *control) {
    OwnerKey key;

    return control->by_name && get_current_name(&key) ? row_of(control, &key) : NO_SLOT;
}

typedef struct Rows {
    __u32 of_cgroup, of_process;
} Rows;

/* pmud takes a word's value by exchanging it for 0, so the addition has to be atomic too. */
static __always_inline void add(const Rows *rows, __u32 word, __u64 amount) {
    __u32 number = word / BLOCK_WORDS;
    void *block = amount != 0 ? bpf_map_lookup_elem(&pmud_blocks, &number) : NULL;
    ChargeRow *row;

    if (block && (row = bpf_map_lookup_elem(block, &rows->of_cgroup)))
        __sync_fetch_and_add(&row->words[word % BLOCK_WORDS], amount);
    if (block && (row = bpf_map_lookup_elem(block, &rows->of_process)))
        __sync_fetch_and_add(&row->words[word % BLOCK_WORDS], amount);
}

typedef struct Charge {
    ChargeCpu *cpu;
    Rows rows;
    bool is_rename;
} Charge;

/* Recent kernels may preempt a rename. The switch then charges all that is left, and whatever the
 * rename has read is out of date when it resumes. */
static __always_inline bool is_overtaken(const Charge *charge) {
    return charge->is_rename && !ONCE(charge->cpu->renaming);
}

/* Returns whether the step from `last` to `now` is this charge's to add. */
static __always_inline bool advance(const Charge *charge, LastReading *last,
                                    const struct bpf_perf_event_value *now, __u32 epoch) {
    bool is_comparable = last->epoch == epoch;

    if (is_overtaken(charge))
        return false;
    ONCE(last->count) = now->counter;
    ONCE(last->enabled) = now->enabled;
    ONCE(last->running) = now->running;
    ONCE(last->epoch) = epoch;
    if (!is_overtaken(charge))
        return is_comparable;
    last->epoch = 0;
    return false;
}

/* An event that is never multiplexed needs no clock, which is dear to read. */
static __always_inline __u64 read_count(const Charge *charge, LastReading *last, __u32 index,
                                        __u32 epoch) {
    struct bpf_perf_event_value now = {bpf_perf_event_read(&pmud_counters, index)};
    __u64 step = now.counter - ONCE(last->count);

    return !IS_ERROR(now.counter) && advance(charge, last, &now, epoch) && IS_COUNT(step) ? step
                                                                                          : 0;
}

/* Leaves *missed alone unless the counter has been enabled since the last reading. */
static __always_inline __u64 read_with_times(const Charge *charge, LastReading *last, __u32 index,
                                             __u32 epoch, __u64 *missed) {
    struct bpf_perf_event_value now;

    if (bpf_perf_event_read_value(&pmud_counters, index, &now, sizeof(now)) != 0)
        return 0;

    __u64 step = now.counter - ONCE(last->count), enabled = now.enabled - ONCE(last->enabled),
          running = now.running - ONCE(last->running);
    if (!advance(charge, last, &now, epoch) || !IS_COUNT(step | enabled | running) || enabled == 0)
        return 0;
    if (running >= enabled)
        *missed = 0;
    else if (running != 0)
        *missed = enabled - running;
    return step;
}

/* The nanoseconds since the last charge, if they are wanted. */
static __always_inline __u64 read_time(const Charge *charge, __u32 word) {
    __u64 now = word == NO_WORD ? 0 : bpf_ktime_get_ns(), last = ONCE(charge->cpu->time);

    if (is_overtaken(charge))
        return 0;
    ONCE(charge->cpu->time) = now;
    if (!is_overtaken(charge))
        return now != 0 && last != 0 ? now - last : 0;
    charge->cpu->time = 0;
    return 0;
}

static __always_inline void charge_columns(ChargeControl *control, const Charge *charge) {
    __u32 first = bpf_get_smp_processor_id() * CHARGE_COLUMNS, time_word = ONCE(control->time_word);
    __u64 elapsed = read_time(charge, time_word);

    add(&charge->rows, time_word, elapsed);
#pragma nounroll
    for (__u32 i = 0; i < CHARGE_COLUMNS && i < control->n_columns; i++) {
        LastReading *last = &charge->cpu->columns[i];
        __u32 epoch = ONCE(last->wanted_epoch), missed_word = ONCE(control->columns[i].missed_word);
        __u64 count = 0, missed = elapsed;

        if (epoch != 0 && missed_word == NO_WORD)
            count = read_count(charge, last, first + i, epoch);
        else if (epoch != 0)
            count = read_with_times(charge, last, first + i, epoch, &missed);
        add(&charge->rows, control->columns[i].count_word, count);
        if (missed_word != NO_WORD && !is_overtaken(charge))
            add(&charge->rows, missed_word, missed);
    }
}

typedef enum Occasion {
    AT_SWITCH,
    AT_RENAME,
    AT_FLUSH,
} Occasion;

static __always_inline int charge(Occasion occasion) {
    __u32 zero = 0, number = bpf_get_smp_processor_id();
    ChargeControl *control = bpf_map_lookup_elem(&pmud_control, &zero);
    ChargeCpu *cpu = bpf_map_lookup_elem(&pmud_cpus, &number);

    /* A flush comes in an interrupt, and may find a rename at it. */
    if (!control || !cpu || (occasion == AT_FLUSH && ONCE(cpu->renaming)) ||
        (occasion == AT_RENAME && !control->by_name))
        return 0;
    ONCE(cpu->renaming) = occasion == AT_RENAME;
    if (cpu->n_users == 0)
        cpu->time = 0;
    else
        charge_columns(control, &(Charge){cpu,
                                          {row_of_cgroup(control), row_of_process(control)},
                                          occasion == AT_RENAME});
    ONCE(cpu->renaming) = 0;
    return 0;
}

SEC("raw_tp") int pmud_switch(void *context) {
    return charge(AT_SWITCH);
}

/* The task still has its old name. */
SEC("raw_tp") int pmud_rename(void *context) {
    return charge(AT_RENAME);
}

/* Attached to nothing: pmud runs it on each CPU, for the task that is there. */
SEC("raw_tp") int pmud_flush(void *context) {
    return charge(AT_FLUSH);
}

SEC("raw_tp") int pmud_new_task(struct bpf_raw_tracepoint_args *context) {
    __u64 ids = bpf_get_current_pid_tgid();
    __u32 process = ids >> 32;
    OwnerKey key = {.name = {0}};

    if ((context->args[1] & CLONE_THREAD) && process == (__u32)ids &&
        bpf_get_current_comm(key.name, sizeof(key.name)) == 0)
        bpf_map_update_elem(&pmud_processes, &process, &key, BPF_ANY);
    return 0;
}

SEC("raw_tp") int pmud_mkdir(void *context) {
    Announcement news = {.only_wakes = 1};

    bpf_ringbuf_output(&pmud_news, &news, sizeof(news), 0);
    return 0;
}
