/* SPDX-License-Identifier: MIT */
#pragma once

#include "perf/probe/probed_file.h"
#include "sampler/watch.h"

/* The programs or libraries of one name that a section's targets have, each in its own root. For
 * worker threads. */

typedef struct TargetFile {
    ProbedFile *file;
    pid_t pid;      /* a process that has it; 0 if there was one only a while ago */
    bool is_mapped; /* else it is only installed there */
} TargetFile;

/* Start from {0}. No two of the files share their code. */
typedef struct TargetFiles {
    TargetFile items[PROBED_FILES_MAX];
    size_t n;
    ProbedFile *original; /* one that a target still runs, though it has been copied up; or NULL */
    bool has_processes;
    Failure *shortfall; /* why some may be missing */
} TargetFiles;

int target_files_find(Config *config, const SectionConfig *section, const char *name,
                      TargetFiles *ret);
void target_files_done(TargetFiles *files);

/* A watch that holds the files, and fires when a search would find others. It has to be released
 * before the configuration is, or never asked again. */
int target_files_watch(const TargetFiles *files, Config *config, const SectionConfig *section,
                       const char *name, Watch *ret);

/* Whether a file's own name, such as libc.so.6, is one that `name` stands for. Pure. */
bool file_goes_by(const char *file, const char *name);
