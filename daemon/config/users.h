/* SPDX-License-Identifier: MIT */
#pragma once

#include "base/error.h"

/* Parses the text of an htpasswd file. Does no I/O. */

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

/* Splits the text in place. Errors never quote it, since a bad line may hold a password. */
int users_parse(char *text, Users *users, Error *error);
