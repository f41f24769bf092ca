/* SPDX-License-Identifier: MIT */
#include "collectors/soft/portable.h"

#include <errno.h>
#include <fcntl.h>

#include "base/file.h"
#include "perf/event/tracefs.h"

/* Other architectures may have these tracepoints, but not x86's bits in their error code. */
#if defined(__x86_64__) || defined(__i386__)
#define FAULTS \
    { "exceptions:page_fault_user", "exceptions:page_fault_kernel" }
#else
#define FAULTS \
    { NULL }
#endif
#define NO_FAULTS "only x86 kernels tell read faults from write faults; page-faults counts both"

const PortableEvent portable_events[] = {
    {"page-fault-read", {{FAULTS, "!(error_code & 2)"}}, NO_FAULTS},
    {"page-fault-write", {{FAULTS, "error_code & 2"}}, NO_FAULTS},
    {"lock-contention",
     {{{"lock:contention_begin"}}},
     "this kernel has no tracepoint lock:contention_begin"},
    {"timer-interrupts",
     {{{"irq_vectors:local_timer_entry"}},
      {{"powerpc:timer_interrupt_entry"}},
      {{"irq:irq_handler_entry"}, "name == \"arch_timer\"", "arch_timer"}},
     "this architecture has no tracepoint for its timer interrupt"},
    {"interrupts",
     {{{"irq:irq_handler_entry"}}},
     "this kernel has no tracepoint irq:irq_handler_entry"},
    {"stray-interrupts",
     {{{"irq:irq_handler_exit"}, "ret == 0"}},
     "this kernel has no tracepoint irq:irq_handler_exit"},
};
const size_t n_portable_events = ELEMENTSOF(portable_events);

const PortableEvent *portable_find(const char *name) {
    FOREACH(event, portable_events, n_portable_events)
        if (streq(event->name, name))
            return event;
    return NULL;
}

static bool is_available(const Way *way, int tracefs, const char *procfs) {
    AUTO_FREE char *interrupts = NULL;

    FOREACH(tracepoint, way->tracepoints, ELEMENTSOF(way->tracepoints))
        if (*tracepoint && tracefs_id(tracefs, *tracepoint, &(uint64_t){0}) == -ENOENT)
            return false;
    if (way->interrupt)
        return read_text(AT_FDCWD, &interrupts, "%s/interrupts", procfs) >= 0 &&
               strstr(interrupts, way->interrupt);
    return way->tracepoints[0] != NULL;
}

const Way *portable_choose(const PortableEvent *event, int tracefs, const char *procfs) {
    FOREACH(way, event->ways, WAYS_MAX)
        if (is_available(way, tracefs, procfs))
            return way;
    return NULL;
}
