/* SPDX-License-Identifier: MIT */
/* Intel's cores, from Skylake on. */
#include "collectors/cpu/models.h"

static const Entry architecture[] = {
    {"br_misp_retired.all_branches", "event=0xc5"},
    {"longest_lat_cache.miss", "event=0x2e,umask=0x41"},
    {"cpu_clk_unhalted.thread", "event=0x3c"},
    {"inst_retired.any", "event=0xc0"},
    {0},
};

static const Entry big_core[] = {
    {"l1d.replacement", "event=0x51,umask=0x01"},
    {"machine_clears.count", "event=0xc3,umask=0x01,cmask=1,edge=1"},
    {"idq_uops_not_delivered.core", "event=0x9c,umask=0x01"},
    {0},
};

static const Entry before_golden_cove[] = {
    {"l2_lines_in.all", "event=0xf1,umask=0x1f"},
    {"dtlb_load_misses.walk_completed", "event=0x08,umask=0x0e"},
    {"dtlb_store_misses.walk_completed", "event=0x49,umask=0x0e"},
    {"itlb_misses.walk_completed", "event=0x85,umask=0x0e"},
    {"uops_issued.any", "event=0x0e,umask=0x01"},
    {"cycle_activity.stalls_total", "event=0xa3,umask=0x04,cmask=4"},
    {"cycle_activity.stalls_mem_any", "event=0xa3,umask=0x14,cmask=20"},
    {"exe_activity.1_ports_util", "event=0xa6,umask=0x02"},
    {"exe_activity.2_ports_util", "event=0xa6,umask=0x04"},
    {0},
};

static const Entry skylake_events[] = {
    {"cpu_clk_unhalted.ref_xclk", "event=0x3c,umask=0x01"},
    {"cpu_clk_unhalted.one_thread_active", "event=0x3c,umask=0x02"},
    {"int_misc.recovery_cycles", "event=0x0d,umask=0x01"},
    {"int_misc.recovery_cycles_any", "event=0x0d,umask=0x01,any=1"},
    {"idq_uops_not_delivered.cycles_0_uops_deliv.core", "event=0x9c,umask=0x01,cmask=4"},
    {"uops_retired.retire_slots", "event=0xc2,umask=0x02"},
    {"uops_retired.macro_fused", "event=0xc2,umask=0x04"},
    {"exe_activity.bound_on_stores", "event=0xa6,umask=0x40"},
    /* libpfm4 4.13 has other codes for these. */
    {"uops_retired.stall_cycles", "event=0xc2,umask=0x02,cmask=1,inv=1"},
    {"uops_retired.total_cycles", "event=0xc2,umask=0x02,cmask=16,inv=1"},
    {0},
};

static const Entry ice_lake_events[] = {
    {"topdown.slots_p", "event=0xa4,umask=0x01"},
    {"topdown.backend_bound_slots", "event=0xa4,umask=0x02"},
    {"uops_retired.slots", "event=0xc2,umask=0x02"},
    {"int_misc.uop_dropping", "event=0x0d,umask=0x10"},
    {"int_misc.clears_count", "event=0x0d,umask=0x01,cmask=1,edge=1"},
    {"idq_uops_not_delivered.cycles_0_uops_deliv.core", "event=0x9c,umask=0x01,cmask=5"},
    {"exe_activity.bound_on_stores", "event=0xa6,umask=0x40,cmask=2"},
    {"idq.ms_uops", "event=0x79,umask=0x30"},
    {"idq.mite_uops", "event=0x79,umask=0x04"},
    {"uops_decoded.dec0", "event=0x56,umask=0x01"},
    /* libpfm4 4.13 has another code for this. */
    {"mem_load_misc_retired.uc", "event=0xd4,umask=0x04"},
    {0},
};

static const Entry golden_cove_events[] = {
    {"topdown.slots_p", "event=0xa4,umask=0x01"},
    {"topdown.backend_bound_slots", "event=0xa4,umask=0x02"},
    {"topdown.bad_spec_slots", "event=0xa4,umask=0x04"},
    {"topdown.br_mispredict_slots", "event=0xa4,umask=0x08"},
    {"topdown.memory_bound_slots", "event=0xa4,umask=0x10"},
    {"uops_retired.slots", "event=0xc2,umask=0x02"},
    {"uops_retired.heavy", "event=0xc2,umask=0x01"},
    {"int_misc.uop_dropping", "event=0xad,umask=0x10"},
    {"idq_uops_not_delivered.cycles_0_uops_deliv.core", "event=0x9c,umask=0x01,cmask=6"},
    {"l2_lines_in.all", "event=0x25,umask=0x1f"},
    {"dtlb_load_misses.walk_completed", "event=0x12,umask=0x0e"},
    {"dtlb_store_misses.walk_completed", "event=0x13,umask=0x0e"},
    {"itlb_misses.walk_completed", "event=0x11,umask=0x0e"},
    {0},
};

/* libpfm4 4.13 has other codes for these. */
static const Entry sapphire_rapids_events[] = {
    {"mem_trans_retired.store_sample", "event=0xcd,umask=0x02"},
    {"exe.amx_busy", "event=0xb7,umask=0x02"},
    {"arith.idiv_active", "event=0xb0,umask=0x08,cmask=1"},
    {"arith.int_divider_active", "event=0xb0,umask=0x08,cmask=1"},
    {"int_misc.unknown_branch_cycles", "event=0xad,umask=0x40,frontend=7"},
    {"uops_retired.ms", "event=0xc2,umask=0x04,frontend=8"},
    {0},
};

static const Entry lion_cove_events[] = {
    {"topdown.slots_p", "event=0xa4,umask=0x01"},
    {"topdown.backend_bound_slots", "event=0xa4,umask=0x02"},
    {"uops_retired.slots", "event=0xc2,umask=0x02"},
    {"idq_bubbles.core", "event=0x9c,umask=0x01"},
    {"dtlb_load_misses.walk_completed", "event=0x12,umask=0x0e"},
    {"dtlb_store_misses.walk_completed", "event=0x13,umask=0x0e"},
    {"itlb_misses.walk_completed", "event=0x11,umask=0x0e"},
    {0},
};

static const Entry small_core[] = {
    {"dtlb_load_misses.walk_completed", "event=0x08,umask=0x0e"},
    {"dtlb_store_misses.walk_completed", "event=0x49,umask=0x0e"},
    {"itlb_misses.walk_completed", "event=0x85,umask=0x0e"},
    {0},
};

static const Entry before_skymont[] = {
    {"topdown_fe_bound.all", "event=0x71"},
    {"topdown_be_bound.all", "event=0x74"},
    {"topdown_fe_bound.frontend_latency", "event=0x71,umask=0x72"},
    {"topdown_bad_speculation.mispredict", "event=0x73,umask=0x04"},
    {0},
};

static const Entry gracemont_events[] = {
    {"topdown_retiring.all", "event=0xc2"},
    {0},
};

static const Entry crestmont_events[] = {
    {"topdown_retiring.all", "event=0x72"},
    {"topdown_bad_speculation.all", "event=0x73"},
    {0},
};

static const Entry skymont_events[] = {
    {"topdown_retiring.all_p", "event=0xc2,umask=0x02"},
    {"topdown_fe_bound.all_p", "event=0x9c,umask=0x01"},
    {"topdown_be_bound.all_p", "event=0xa4,umask=0x02"},
    {"topdown_bad_speculation.all_p", "event=0x73"},
    {0},
};

static const Entry every_core[] = {
    {"base", "cycles"},
    {"reference", "ref-cycles"},
    {"misses.llc", "longest_lat_cache.miss"},
    {"misses.dtlb", "dtlb_load_misses.walk_completed + dtlb_store_misses.walk_completed"},
    {"misses.itlb", "itlb_misses.walk_completed"},
    {"misses.branch", "br_misp_retired.all_branches"},
    {"bad_speculation", "1 - retiring - frontend_bound - backend_bound"},
    {0},
};

static const Entry big_core_formulas[] = {
    {"misses.l1d", "l1d.replacement"},
    {"misses.l2", "l2_lines_in.all"},
    {"mispredicted",
     "d_ratio(br_misp_retired.all_branches, br_misp_retired.all_branches + machine_clears.count)"},
    {"branch_mispredicts", "bad_speculation * mispredicted"},
    {"store_stalls", "exe_activity.bound_on_stores"},
    {"few_ports", "exe_activity.1_ports_util + retiring * exe_activity.2_ports_util"},
    {"memory_bound", "backend_bound * d_ratio(cycle_activity.stalls_mem_any + store_stalls, "
                     "cycle_activity.stalls_total + few_ports + store_stalls)"},
    {0},
};

/* A thread has all of the core's slots while it is alone, and else half. That holds for one CPU or
 * one task, where a count of the whole core's cycles would not. */
static const Entry skylake_formulas[] = {
    {"alone", "d_ratio(cpu_clk_unhalted.one_thread_active, cpu_clk_unhalted.ref_xclk)"},
    {"whole", "2 * cycles * (1 + alone) if #smt_on else 4 * cycles"},
    /* KVM takes an event for both threads, and never counts it. */
    {"recovery", "int_misc.recovery_cycles_any / 2 if #smt_on & #in_guest < 1 & "
                 "has_event(int_misc.recovery_cycles_any) else int_misc.recovery_cycles"},
    {"retiring", "uops_retired.retire_slots / whole"},
    {"frontend_bound", "idq_uops_not_delivered.core / whole"},
    {"bad_speculation", "(uops_issued.any - uops_retired.retire_slots + 4 * recovery) / whole"},
    {"backend_bound", "1 - retiring - frontend_bound - bad_speculation"},
    {"fetch_latency", "4 * idq_uops_not_delivered.cycles_0_uops_deliv.core / whole"},
    {"heavy_operations",
     "(uops_retired.retire_slots + uops_retired.macro_fused - instructions) / whole"},
    {0},
};

/* From Ice Lake on. Virtual machines may lack the slots counter and the events that go with it. */
static const Entry slots_formulas[] = {
    {"base", "slots if #slots_counter else topdown.slots_p"},
    {"whole", "base"},
    {"of_slots", "topdown-retiring + topdown-bad-spec + topdown-fe-bound + topdown-be-bound"},
    {"dropped", "int_misc.uop_dropping / whole"},
    {"undelivered", "idq_uops_not_delivered.core"},
    {"retiring", "topdown-retiring / of_slots if #slots_counter else uops_retired.slots / whole"},
    {"frontend_bound",
     "(topdown-fe-bound / of_slots if #slots_counter else undelivered / whole) - dropped"},
    {"backend_slots",
     "topdown-be-bound / of_slots if #slots_counter else topdown.backend_bound_slots / whole"},
    {"backend_bound", "backend_slots"},
    {0},
};

static const Entry ice_lake_formulas[] = {
    {"backend_bound", "backend_slots + 5 * int_misc.clears_count / whole"},
    {"fetch_latency", "5 * idq_uops_not_delivered.cycles_0_uops_deliv.core / whole - dropped"},
    {"microcode", "retiring * d_ratio(idq.ms_uops, uops_issued.any)"},
    {"heavy_operations", "microcode + retiring * d_ratio(uops_decoded.dec0 - "
                         "uops_decoded.dec0@cmask\\=1@, idq.mite_uops)"},
    {0},
};

static const Entry golden_cove_formulas[] = {
    {"misses.l1d", "l1d.replacement"},
    {"misses.l2", "l2_lines_in.all"},
    {"fetch_latency", "(topdown-fetch-lat / of_slots if #slots_counter else 6 * "
                      "idq_uops_not_delivered.cycles_0_uops_deliv.core / whole) - dropped"},
    {"branch_mispredicts",
     "topdown-br-mispredict / of_slots if #slots_counter else topdown.br_mispredict_slots / whole"},
    {"memory_bound",
     "topdown-mem-bound / of_slots if #slots_counter else topdown.memory_bound_slots / whole"},
    {"heavy_operations",
     "topdown-heavy-ops / of_slots if #slots_counter else uops_retired.heavy / whole"},
    {0},
};

/* Level 2 is known only through the slots counter, so that is used by workload too. */
static const Entry lion_cove_formulas[] = {
    {"#slots_counter", "has_event(topdown-retiring)"},
    {"dropped", "0"},
    {"undelivered", "idq_bubbles.core"},
    {"fetch_latency", "topdown-fetch-lat / of_slots"},
    {"branch_mispredicts", "topdown-br-mispredict / of_slots"},
    {"memory_bound", "topdown-mem-bound / of_slots"},
    {"heavy_operations", "topdown-heavy-ops / of_slots"},
    {0},
};

static const Entry small_core_formulas[] = {
    {"retiring", "topdown_retiring.all / whole"},
    {"frontend_bound", "topdown_fe_bound.all / whole"},
    {"backend_bound", "topdown_be_bound.all / whole"},
    {"fetch_latency", "topdown_fe_bound.frontend_latency / whole"},
    {"branch_mispredicts", "topdown_bad_speculation.mispredict / whole"},
    {0},
};

static const Entry gracemont_formulas[] = {
    {"whole", "5 * cycles"},
    {0},
};

static const Entry crestmont_formulas[] = {
    {"whole", "6 * cycles"},
    {"bad_speculation", "topdown_bad_speculation.all / whole"},
    {0},
};

static const Entry skymont_formulas[] = {
    {"whole", "topdown_retiring.all_p + topdown_fe_bound.all_p + topdown_be_bound.all_p + "
              "topdown_bad_speculation.all_p"},
    {"retiring", "topdown_retiring.all_p / whole"},
    {"frontend_bound", "topdown_fe_bound.all_p / whole"},
    {"backend_bound", "topdown_be_bound.all_p / whole"},
    {0},
};

static const Core skylake = {"Skylake",
                             {skylake_events, before_golden_cove, big_core, architecture},
                             {skylake_formulas, big_core_formulas, every_core}};
static const Core ice_lake = {"Ice Lake",
                              {ice_lake_events, before_golden_cove, big_core, architecture},
                              {ice_lake_formulas, slots_formulas, big_core_formulas, every_core}};
static const Core golden_cove = {"Golden Cove",
                                 {golden_cove_events, big_core, architecture},
                                 {golden_cove_formulas, slots_formulas, every_core}};
static const Core sapphire_rapids = {
    "Sapphire Rapids",
    {sapphire_rapids_events, golden_cove_events, big_core, architecture},
    {golden_cove_formulas, slots_formulas, every_core}};
static const Core lion_cove = {"Lion Cove",
                               {lion_cove_events, architecture},
                               {lion_cove_formulas, slots_formulas, every_core}};
static const Core gracemont = {"Gracemont",
                               {gracemont_events, before_skymont, small_core, architecture},
                               {gracemont_formulas, small_core_formulas, every_core}};
static const Core crestmont = {"Crestmont",
                               {crestmont_events, before_skymont, small_core, architecture},
                               {crestmont_formulas, small_core_formulas, every_core}};
static const Core skymont = {
    "Skymont", {skymont_events, small_core, architecture}, {skymont_formulas, every_core}};

const Model intel_models[] = {
    {"GenuineIntel-6-(4E|5E|8E|9E|A5|A6|55)-.*", "cpu", &skylake},
    {"GenuineIntel-6-(7D|7E|8C|8D|A7|6A|6C)-.*", "cpu", &ice_lake},
    {"GenuineIntel-6-(8F|CF)-.*", "cpu", &sapphire_rapids},
    {"GenuineIntel-6-(AD|AE)-.*", "cpu", &golden_cove},
    {"GenuineIntel-6-(97|9A|B7|BA|BF|AA|AC)-.*", "cpu_core", &golden_cove},
    /* Without E-cores the PMU is plain cpu. So it is in a virtual machine, on either kind. */
    {"GenuineIntel-6-(97|9A|B7|BA|BF)-.*", "cpu", &golden_cove, .alias = "slots"},
    {"GenuineIntel-6-(97|9A|B7|BA|BF)-.*", "cpu_atom", &gracemont},
    {"GenuineIntel-6-(BE)-.*", "cpu", &gracemont},
    {"GenuineIntel-6-(AA|AC)-.*", "cpu_atom", &crestmont},
    {"GenuineIntel-6-(AF|B6)-.*", "cpu", &crestmont},
    {"GenuineIntel-6-(BD)-.*", "cpu_core", &lion_cove},
    {"GenuineIntel-6-(BD)-.*", "cpu_atom", &skymont},
    {0},
};
