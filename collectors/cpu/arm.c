/* SPDX-License-Identifier: MIT */
/* Arm's cores. Their events go by the names in sysfs, where the driver lists only those that the
 * core and its hypervisor have. A code that is not listed would open, and read 0. */
#include "collectors/cpu/models.h"

static const Entry architecture[] = {
    {"misses.l1d", "l1d_cache_refill"},   {"misses.l2", "l2d_cache_refill"},
    {"misses.llc", "ll_cache_miss_rd"},   {"misses.dtlb", "dtlb_walk"},
    {"misses.itlb", "itlb_walk"},         {"misses.branch", "br_mis_pred_retired"},
    {"reference", "cnt_cycles"},          {"stalled.frontend", "stall_frontend"},
    {"stalled.backend", "stall_backend"}, {0},
};

static const Entry with_slots[] = {
    {"base", "cycles"},
    {"whole", "width * cycles"},
    {"memory_bound", "backend_bound * d_ratio(stall_backend_mem, stall_backend)"},
    {0},
};

/* A misprediction stalls four cycles, which belong to bad speculation. */
static const Entry neoverse[] = {
    {"flushed", "br_mis_pred / cycles"},
    {"issued", "1 - (stall_slot - excess) / whole"},
    {"retiring", "issued * d_ratio(op_retired, op_spec)"},
    {"bad_speculation", "issued - retiring + 4 * flushed"},
    {"frontend_bound", "(stall_slot_frontend - excess) / whole - flushed"},
    {"backend_bound", "stall_slot_backend / whole - 3 * flushed"},
    {"excess", "0"},
    {0},
};

static const Entry v1_formulas[] = {
    {"width", "8"},
    {"frontend_bound", "stall_slot_frontend / whole - 4 * flushed"},
    {"backend_bound", "stall_slot_backend / whole"},
    {0},
};

static const Entry n2_formulas[] = {
    {"width", "5"},
    /* Before r0p3 it counts one stalled slot too many in each cycle. */
    {"excess", "0 if strcmp_cpuid_str(0x410fd493) else cycles"},
    {0},
};

static const Entry v2_formulas[] = {
    {"width", "8"},
    {0},
};

static const Entry ampere_formulas[] = {
    {"width", "#slots"},
    /* The first has an erratum, and the event of the second means less than on Neoverse. */
    {"stalled.frontend", ""},
    {"memory_bound", ""},
    {"retiring", "op_retired / whole"},
    {"bad_speculation", "(op_spec - op_retired) / whole"},
    {"backend_bound", "stall_slot_backend / whole"},
    {"frontend_bound", "1 - retiring - bad_speculation - backend_bound"},
    {0},
};

static const Core plain = {"this Arm core", {NULL}, {architecture}};
static const Core v1 = {"Neoverse V1", {NULL}, {v1_formulas, neoverse, with_slots, architecture}};
static const Core n2 = {"Neoverse N2", {NULL}, {n2_formulas, neoverse, with_slots, architecture}};
static const Core v2 = {"Neoverse V2", {NULL}, {v2_formulas, neoverse, with_slots, architecture}};
static const Core ampere_one = {"AmpereOne", {NULL}, {ampere_formulas, with_slots, architecture}};

const Model arm_models[] = {
    {"0x0+41.fd40.", "armv[89]_*", &v1},
    {"0x0+41.fd49.", "armv[89]_*", &n2},
    {"0x0+41.fd4f.", "armv[89]_*", &v2},
    {"0x0+c0.fac[34].", "armv[89]_*", &ampere_one},
    /* Neoverse N1 has no more than this, which means the same on any core. */
    {".*", "armv[89]_*", &plain},
    {0},
};
