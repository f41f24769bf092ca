/* SPDX-License-Identifier: MIT */
#include "config/users.h"

#include "base/text.h"

#define BCRYPT_ALPHABET "./0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz"
#define BCRYPT_HEAD_LENGTH (sizeof("$2y$10$") - 1)
#define BCRYPT_TAIL_LENGTH 53

static bool is_bcrypt(const char *hash) {
    return strlen(hash) == BCRYPT_HEAD_LENGTH + BCRYPT_TAIL_LENGTH && startswith(hash, "$2") &&
           strchr("aby", hash[2]) && hash[3] == '$' && strspn(hash + 4, "0123456789") == 2 &&
           hash[6] == '$' &&
           strspn(hash + BCRYPT_HEAD_LENGTH, BCRYPT_ALPHABET) == BCRYPT_TAIL_LENGTH;
}

static int add_user(char *line, Users *users, Error *error) {
    const char *name = strsep(&line, ":");

    if (!line || !name[0])
        return refuse(error, "it is not NAME:HASH");
    if (!is_bcrypt(line))
        return refuse(error, "the hash is not bcrypt; make it with 'htpasswd -B'");
    /* Each step of the cost doubles the time of a check; 14 takes about a second. */
    unsigned cost = (unsigned)strtoul(line + strlen("$2y$"), NULL, 10);
    if (cost < 4 || cost > 14)
        return refuse(error, "bcrypt's cost is not from 4 to 14");
    if (users->n == USERS_MAX)
        return refuse(error, "more than %d users", USERS_MAX);
    FOREACH(user, users->items, users->n)
        if (streq(user->name, name))
            return refuse(error, "an earlier line has the same name");

    User *user = APPEND(users->items, users->n);
    if (!user)
        return -ENOMEM;
    *user = (User){name, line, cost};
    return 0;
}

int users_parse(char *text, Users *users, Error *error) {
    unsigned number = 1;

    for (char *line; (line = strsep(&text, "\n")); number++) {
        line = trim(line);
        int r = line[0] && line[0] != '#' ? add_user(line, users, error) : 0;
        if (r < 0)
            return r == -EINVAL ? refuse(error, "line %u: %s", number, error->text) : r;
    }
    return users->n > 0 ? 0 : refuse(error, "it names no user");
}
