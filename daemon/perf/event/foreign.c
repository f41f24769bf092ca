/* SPDX-License-Identifier: MIT */
#include "perf/event/foreign.h"

#include "base/text.h"

static Failure *explain(const char *cause, const char *remedy_format, ...) PRINTF(2);
static Failure *explain(const char *cause, const char *remedy_format, ...) {
    char remedy[512];

    FORMAT_ARGUMENTS(remedy, remedy_format);
    return failure_new(REASON_NOT_FOUND, 0, remedy, "%s", cause);
}

static const char *after_any(const char *text, const char *const *prefixes) {
    while (*prefixes && !startswith(text, *prefixes))
        prefixes++;
    return *prefixes ? text + strlen(*prefixes) : NULL;
}
#define AFTER_ANY(text, ...) after_any(text, (const char *const[]){__VA_ARGS__, NULL})

Failure *explain_foreign_spelling(const char *text) {
    const char *rest;

    if ((rest = startswith(text, "mem:")) && isdigit((unsigned char)*rest))
        return explain("this is perf's spelling of a hardware breakpoint, which pmud does not set",
                       "probe the function that uses the address, with kprobe: or uprobe:");
    if ((rest = AFTER_ANY(text, "sdt_", "%sdt_")) && strchr(rest, ':'))
        return explain("this is perf's name for a USDT probe, and does not tell the file",
                       "write usdt:PATH:%.200s", rest);
    if ((rest = startswith(text, "probe_")) && strchr(rest, ':'))
        return explain("this is the name that 'perf probe' gives a uprobe, and none is defined",
                       "write uprobe:%.200s with cgroups or processes, or else uprobe:/PATH%.200s",
                       rest, strchr(rest, ':'));
    if ((rest = startswith(text, "probe:")))
        return explain("this is the name that 'perf probe' gives a kprobe, and none is defined",
                       "write kprobe:%.200s", rest);
    if ((rest = AFTER_ANY(text, "kretprobe:", "kretfunc:", "fexit:")))
        return explain("this is bpftrace's spelling of a function's return; pmud counts calls",
                       "write kprobe:%.200s in [soft]", rest);
    if ((rest = startswith(text, "uretprobe:")))
        return explain("this is bpftrace's spelling of a function's return; pmud counts calls",
                       "write uprobe:%.200s, which latency.NAME of [trace] follows to its return",
                       rest);
    if ((rest = AFTER_ANY(text, "kfunc:", "fentry:")))
        return explain("this is bpftrace's spelling of a kernel function",
                       "write kprobe:%.200s in [soft]", rest);
    if ((rest = startswith(text, "tracepoint:")) && strchr(rest, ':'))
        return explain("this is bpftrace's spelling of a tracepoint", "write %.200s", rest);
    return NULL;
}
