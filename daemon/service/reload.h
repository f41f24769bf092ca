/* SPDX-License-Identifier: MIT */
#pragma once

#include "config/load.h"
#include "sampler/sampler.h"

/* Reads the configuration, at the start and whenever it is asked to or a file is edited. */

typedef struct Reloader Reloader;

typedef struct ReloadHooks {
    /* If it fails, nothing has changed. */
    int (*apply)(Config *config, Error *error, void *userdata);
    /* A reload is over. `ticket` is that of the latest request that it covers; `refusal` is NULL if
     * the file was taken. */
    void (*finished)(uint64_t ticket, const char *refusal, void *userdata);
    void *userdata;
} ReloadHooks;

/* The file must outlive it. */
int reloader_new(sd_event *loop, Sampler *sampler, const ConfigFile *file, ReloadHooks hooks,
                 Reloader **ret);
/* Takes NULL. */
void reloader_free(Reloader *reloader);
DEFINE_CLEANUP(Reloader, reloader_free)

/* Loads and applies the first configuration, before it returns. */
int reloader_start(Reloader *reloader, Error *error);
/* An explicit reload. Returns its ticket; tickets rise from 1. */
uint64_t reloader_request(Reloader *reloader);
bool reloader_was_refused(const Reloader *reloader);
/* For the sampler's `settled` hook. */
void reloader_settled(Reloader *reloader);
