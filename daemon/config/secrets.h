/* SPDX-License-Identifier: MIT */
#pragma once

#include "config/settings.h"

/* The certificates, keys and passwords that [http] names. Only the web process is sent them. */

#define SECRET_MAX_BYTES ((size_t)1 << 20)

#define USERS_MAX 1024

/* The name and the hash point into the file's text. */
typedef struct User {
    const char *name;
    const char *hash;
    unsigned cost;
} User;

/* Start from {0}, and free the items. */
typedef struct Users {
    User *items;
    size_t n;
} Users;

/* Splits an htpasswd text in place. Errors never quote it: a bad line may hold a password. */
int users_parse(char *text, Users *users, Error *error);

/* Refuses a setting that needs another one, such as cert_file without key_file. */
int secrets_check_keys(const Config *config, Error *error);

/* Reads the files into config->secrets and checks them. Returns -EINVAL if a file's content is
 * wrong; any other error means that a file cannot be read. */
int secrets_load(Config *config, Error *error);

bool secrets_equal(const Secrets *a, const Secrets *b);
/* Returns a sealed file's descriptor, for secrets_from_file() to read, or a negative errno. */
int secrets_to_file(const Secrets *secrets);
int secrets_from_file(int fd, Secrets *secrets);
void secrets_done(Secrets *secrets);

static inline bool config_asks_for_password(const Config *config) {
    return config->secret_files[SECRET_USERS] || config->secret_files[SECRET_TOKEN];
}
