/* SPDX-License-Identifier: MIT */
/* Answers the monitoring registers under the real resctrl, for two sockets of 16 RMIDs. A write of
 * `traffic` or `occupancy` counts for the writer's RMID on its socket, in units of 64 bytes. */

#include <linux/kprobes.h>

#include "standin.h"

#define SELECT_REGISTER 0xc8d
#define COUNTER_REGISTER 0xc8e
#define RMIDS 16

enum {
    OCCUPANCY = 1,
    TOTAL,
    LOCAL,
    N_EVENTS
};

static u64 counters[2][RMIDS][N_EVENTS];
static DEFINE_PER_CPU(u64 *, selected);

static unsigned long flags; /* ORed into each answer: bit 62 is Unavailable, bit 63 Error */
module_param(flags, ulong, 0644);
static unsigned int unavailable; /* the counters of this RMID say so; see unavailable_pid */
static bool dirty;               /* no RMID's lines ever leave the cache */
module_param(dirty, bool, 0644);

static u64 *counters_of(unsigned int rmid) {
    return counters[topology_physical_package_id(raw_smp_processor_id())][rmid % RMIDS];
}

static int on_write(struct kprobe *probe, struct pt_regs *registers) {
    if ((u32)registers->di == SELECT_REGISTER)
        this_cpu_write(selected, counters_of(registers->dx) + registers->si % N_EVENTS);
    return 0;
}

static u64 answer(void) {
    const u64 *counter = this_cpu_read(selected);

    if (unavailable != 0 && (counter - counters[0][0]) / N_EVENTS % RMIDS == unavailable)
        return 1ULL << 62;
    return flags |
           (dirty && (counter - counters[0][0]) % N_EVENTS == OCCUPANCY ? 1 << 20 : *counter);
}

static int on_read(struct kprobe *probe, struct pt_regs *registers) {
    if ((u32)registers->di != COUNTER_REGISTER || !this_cpu_read(selected))
        return 0;
    instruction_pointer_set(registers, (unsigned long)answer);
    return 1;
}

/* Having one keeps the kernel from optimising the probe, which could then not redirect the call. */
static void after_read(struct kprobe *probe, struct pt_regs *registers, unsigned long unused) {
}

static struct kprobe writes = {.symbol_name = "native_write_msr", .pre_handler = on_write};
static struct kprobe reads = {
    .symbol_name = "native_read_msr", .pre_handler = on_read, .post_handler = after_read};

/* Half of all traffic is local. */
static int count(const char *text, const struct kernel_param *parameter) {
    u64 *own = counters_of(current->rmid), amount;

    if (kstrtou64(text, 10, &amount) < 0)
        return -EINVAL;
    if (parameter->arg)
        own[OCCUPANCY] = amount;
    else {
        own[TOTAL] += amount;
        own[LOCAL] += amount / 2;
    }
    return 0;
}
static const struct kernel_param_ops count_ops = {.set = count};
module_param_cb(traffic, &count_ops, NULL, 0200);
module_param_cb(occupancy, &count_ops, counters, 0200);

static int set_unavailable(const char *text, const struct kernel_param *parameter) {
    struct task_struct *task;
    int pid;

    if (kstrtoint(text, 10, &pid) < 0)
        return -EINVAL;
    rcu_read_lock();
    task = pid_task(find_vpid(pid), PIDTYPE_PID);
    unavailable = task ? task->rmid : 0;
    rcu_read_unlock();
    return 0;
}
static const struct kernel_param_ops unavailable_ops = {.set = set_unavailable};
module_param_cb(unavailable_pid, &unavailable_ops, NULL, 0200);

static int empty_caches(const char *text, const struct kernel_param *parameter) {
    for (int i = 0; i < 2 * RMIDS; i++)
        counters[i / RMIDS][i % RMIDS][OCCUPANCY] = 0;
    return 0;
}
static const struct kernel_param_ops flush_ops = {.set = empty_caches};
module_param_cb(flush, &flush_ops, NULL, 0200);

/* A CPU that comes online uses these registers before it can take a probe, so write 0 first. */
static int set_probing(const char *text, const struct kernel_param *parameter) {
    if (text[0] == '0')
        return disable_kprobe(&reads) ?: disable_kprobe(&writes);
    return enable_kprobe(&writes) ?: enable_kprobe(&reads);
}
static const struct kernel_param_ops probing_ops = {.set = set_probing};
module_param_cb(probing, &probing_ops, NULL, 0200);

static int __init load(void) {
    return register_kprobe(&writes) ?: register_kprobe(&reads);
}
module_init(load);
