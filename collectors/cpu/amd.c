/* SPDX-License-Identifier: MIT */
/* AMD's cores, from Zen 2 on. The two first have no events for top-down. */
#include "collectors/cpu/models.h"

static const Entry zen_events[] = {
    {"l2_cache_req_stat.ic_dc_miss_in_l2", "event=0x64,umask=0x09"},
    {"ex_ret_brn_misp", "event=0xc3"},
    {0},
};

static const Entry zen2_events[] = {
    {"l2_cache_accesses_from_dc_misses", "event=0x60,umask=0xc8"},
    {"ls_refills_from_sys.ls_mabresp_lcl_dram", "event=0x43,umask=0x08"},
    {"ls_refills_from_sys.ls_mabresp_rmt_dram", "event=0x43,umask=0x40"},
    {"l2_dtlb_misses", "event=0x45,umask=0xf0"},
    {"l2_itlb_misses", "event=0x85,umask=0x07"},
    {0},
};

static const Entry zen3_events[] = {
    {"l2_cache_accesses_from_dc_misses", "event=0x60,umask=0xe8"},
    {"l1_data_cache_fills_from_memory", "event=0x44,umask=0x48"},
    {"l2_dtlb_misses", "event=0x45,umask=0xf0"},
    {"l2_itlb_misses", "event=0x85,umask=0x07"},
    {0},
};

static const Entry from_zen4_events[] = {
    {"ls_any_fills_from_sys.all", "event=0x44,umask=0xff"},
    {"ls_any_fills_from_sys.dram_io_all", "event=0x44,umask=0x48"},
    {"ls_l1_d_tlb_miss.all_l2_miss", "event=0x45,umask=0xf0"},
    {"bp_l1_tlb_miss_l2_tlb_miss.all", "event=0x85,umask=0x0f"},
    {"ls_not_halted_p0_cyc.p0_freq_cyc", "event=0x120,umask=0x01"},
    {"ex_ret_ops", "event=0xc1"},
    {"ex_ret_ucode_ops", "event=0x1c2"},
    {"de_src_op_disp.all", "event=0xaa,umask=0x07"},
    {"de_no_dispatch_per_slot.no_ops_from_frontend", "event=0x1a0,umask=0x01"},
    {"de_no_dispatch_per_slot.backend_stalls", "event=0x1a0,umask=0x1e"},
    {"de_no_dispatch_per_slot.smt_contention", "event=0x1a0,umask=0x60"},
    {"ex_no_retire.not_complete", "event=0xd6,umask=0x02"},
    {"ex_no_retire.load_not_complete", "event=0xd6,umask=0xa2"},
    {0},
};

static const Entry zen4_events[] = {
    {"resyncs_or_nc_redirects", "event=0x96"},
    {0},
};

static const Entry zen5_events[] = {
    {"bp_redirects.resync", "event=0x9f,umask=0x01"},
    {0},
};

/* A core cannot see the level-3 cache, so its misses are the fills that came from memory. */
static const Entry zen_formulas[] = {
    {"misses.l1d", "l2_cache_accesses_from_dc_misses"},
    {"misses.l2", "l2_cache_req_stat.ic_dc_miss_in_l2"},
    {"misses.llc", "l1_data_cache_fills_from_memory"},
    {"misses.dtlb", "l2_dtlb_misses"},
    {"misses.itlb", "l2_itlb_misses"},
    {"misses.branch", "ex_ret_brn_misp"},
    {0},
};

static const Entry zen2_formulas[] = {
    {"misses.llc",
     "ls_refills_from_sys.ls_mabresp_lcl_dram + ls_refills_from_sys.ls_mabresp_rmt_dram"},
    {0},
};

static const Entry from_zen4_formulas[] = {
    {"misses.l1d", "ls_any_fills_from_sys.all"},
    {"misses.llc", "ls_any_fills_from_sys.dram_io_all"},
    {"misses.dtlb", "ls_l1_d_tlb_miss.all_l2_miss"},
    {"misses.itlb", "bp_l1_tlb_miss_l2_tlb_miss.all"},
    {"reference", "ls_not_halted_p0_cyc.p0_freq_cyc"},
    {"base", "cycles"},
    {"retiring", "ex_ret_ops / whole"},
    {"bad_speculation", "(de_src_op_disp.all - ex_ret_ops) / whole"},
    {"frontend_bound", "de_no_dispatch_per_slot.no_ops_from_frontend / whole"},
    {"backend_bound", "de_no_dispatch_per_slot.backend_stalls / whole"},
    {"smt_contention",
     "de_no_dispatch_per_slot.smt_contention / whole if #smt_on | #in_guest else 0"},
    {"heavy_operations", "ex_ret_ucode_ops / whole"},
    {"branch_mispredicts",
     "bad_speculation * d_ratio(ex_ret_brn_misp, ex_ret_brn_misp + restarts)"},
    {"memory_bound",
     "backend_bound * d_ratio(ex_no_retire.load_not_complete, ex_no_retire.not_complete)"},
    {0},
};

static const Entry zen4_formulas[] = {
    {"whole", "6 * cycles"},
    {"restarts", "resyncs_or_nc_redirects"},
    {"fetch_latency", "de_no_dispatch_per_slot.no_ops_from_frontend@cmask\\=6@ / cycles"},
    {0},
};

static const Entry zen5_formulas[] = {
    {"whole", "8 * cycles"},
    {"restarts", "bp_redirects.resync"},
    {"fetch_latency", "de_no_dispatch_per_slot.no_ops_from_frontend@cmask\\=8@ / cycles"},
    {0},
};

static const Core zen2 = {"Zen 2", {zen2_events, zen_events}, {zen2_formulas, zen_formulas}};
static const Core zen3 = {"Zen 3", {zen3_events, zen_events}, {zen_formulas}};
static const Core zen4 = {"Zen 4",
                          {zen4_events, from_zen4_events, zen_events},
                          {zen4_formulas, from_zen4_formulas, zen_formulas}};
static const Core zen5 = {"Zen 5",
                          {zen5_events, from_zen4_events, zen_events},
                          {zen5_formulas, from_zen4_formulas, zen_formulas}};

const Model amd_models[] = {
    {"AuthenticAMD-23-([3467A].|9[01])-.*", "cpu", &zen2},
    {"AuthenticAMD-25-[2-5]?.-.*", "cpu", &zen3},
    {"AuthenticAMD-25-[16-9A].-.*", "cpu", &zen4},
    {"AuthenticAMD-26-[12467]?.-.*", "cpu", &zen5},
    {0},
};
