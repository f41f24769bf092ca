/* SPDX-License-Identifier: MIT */
/* POWER9, POWER10, and IBM Z from the z14 on. They have no slots, and divide cycles instead. */
#include "collectors/cpu/models.h"

static const Entry power_events[] = {
    {"pm_ld_miss_l1", "event=0x3e054"},
    {"pm_data_from_l2miss", "event=0x200fe"},
    {"pm_data_from_l3miss", "event=0x300fe"},
    {"pm_dtlb_miss", "event=0x300fc"},
    {"pm_itlb_miss", "event=0x400fc"},
    {"pm_br_mpred_cmpl", "event=0x400f6"},
    {0},
};

static const Entry power9_events[] = {
    {"pm_ict_noslot_cyc", "event=0x100f8"},
    {"pm_cmplu_stall", "event=0x1e054"},
    {"pm_cmplu_stall_thrd", "event=0x1001c"},
    {0},
};

static const Entry power10_events[] = {
    {"pm_disp_stall_cyc", "event=0x100f8"},
    {"pm_issue_stall", "event=0x20004"},
    {"pm_exec_stall", "event=0x30008"},
    {"pm_cmpl_stall", "event=0x4c018"},
    {0},
};

static const Entry z_events[] = {
    {"l1d_dir_writes", "event=0x4"},
    {"dtlb2_writes", "event=0x81"},
    {"itlb2_writes", "event=0x86"},
    {"l1c_tlb2_misses", "event=0x8f"},
    {0},
};

static const Entry power_formulas[] = {
    {"misses.l1d", "pm_ld_miss_l1"},
    {"misses.l2", "pm_data_from_l2miss"},
    {"misses.llc", "pm_data_from_l3miss"},
    {"misses.dtlb", "pm_dtlb_miss"},
    {"misses.itlb", "pm_itlb_miss"},
    {"misses.branch", "pm_br_mpred_cmpl"},
    {0},
};

static const Entry power9_formulas[] = {
    {"stalled.dispatch", "pm_ict_noslot_cyc"},
    {"stalled.completion", "pm_cmplu_stall"},
    {"stalled.thread", "pm_cmplu_stall_thrd"},
    {0},
};

static const Entry power10_formulas[] = {
    {"stalled.dispatch", "pm_disp_stall_cyc"},
    {"stalled.issue", "pm_issue_stall"},
    {"stalled.execution", "pm_exec_stall"},
    {"stalled.completion", "pm_cmpl_stall"},
    {0},
};

static const Entry z_formulas[] = {
    {"misses.l1d", "l1d_dir_writes"},
    {"misses.dtlb", "dtlb2_writes"},
    {"misses.itlb", "itlb2_writes"},
    {"stalled.memory", "l1c_tlb2_misses"},
    {0},
};

static const Core power9 = {
    "POWER9", {power9_events, power_events}, {power9_formulas, power_formulas}};
static const Core power10 = {
    "POWER10", {power10_events, power_events}, {power10_formulas, power_formulas}};
static const Core z = {"IBM Z", {z_events}, {z_formulas}};

const Model ibm_models[] = {
    {"0x004e....", "cpu", &power9},
    {"0x008[02]....", "cpu", &power10},
    {"IBM,(390[67]|856[12]|393[12])", "cpum_cf", &z},
    {0},
};
