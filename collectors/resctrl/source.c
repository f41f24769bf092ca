/* SPDX-License-Identifier: MIT */
#include "collectors/resctrl/source.h"

#include "collectors/resctrl/manager.h"
#include "sampler/section.h"

typedef struct ManagedSource {
    Source source;
    Member member;
} ManagedSource;

static Member *member_of(Source *source) {
    return &((ManagedSource *)source)->member;
}

static int prepare(Source *source, void *plan, const Round *round) {
    return section_has_targets(source->section->settings) ? member_join(member_of(source), source)
                                                          : 0;
}

static void commit(Source *source, const Round *round) {
    if (!section_has_targets(source->section->settings))
        member_leave(member_of(source));
}

static void update(Source *source, const Round *round) {
    const Member *member = member_of(source);

    source->settled = !member->manager || member->served;
    ballot_cast(&member->ballot);
}

static void sample(Source *source, const Round *round) {
    if (member_of(source)->manager)
        member_ask_for_reading(member_of(source), round);
    else
        source_sampled(source, round);
}

static void done(Source *source) {
    member_leave(member_of(source));
}

const SourceOps resctrl_source = {
    .size = sizeof(ManagedSource),
    .prepare = prepare,
    .commit = commit,
    .update = update,
    .sample = sample,
    .done = done,
};
