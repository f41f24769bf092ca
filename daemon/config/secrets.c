/* SPDX-License-Identifier: MIT */
#include "config/secrets.h"

#include "base/file.h"
#include "config/options.h"
#include "config/tls.h"

static const char *const keys[N_SECRETS] = {[SECRET_CERT] = "cert_file",
                                            [SECRET_KEY] = "key_file",
                                            [SECRET_CLIENT_CA] = "client_ca_file",
                                            [SECRET_USERS] = "basic_auth_file",
                                            [SECRET_TOKEN] = "bearer_token_file"};

static Origin origin_of(const Config *config, Secret secret) {
    return config_key_origin(config, SCOPE_HTTP, keys[secret]);
}

int secrets_check_keys(const Config *config, Error *error) {
    static const struct {
        Secret given, needed;
    } rules[] = {
        {SECRET_CERT, SECRET_KEY}, {SECRET_KEY, SECRET_CERT}, {SECRET_CLIENT_CA, SECRET_CERT}};

    FOREACH(rule, rules, ELEMENTSOF(rules))
        if (config->secret_files[rule->given] && !config->secret_files[rule->needed])
            return refuse_at(error, origin_of(config, rule->given), "%s needs %s",
                             keys[rule->given], keys[rule->needed]);
    return 0;
}

static int find_file(const char *name, char **ret, Error *error) {
    const char *credentials = getenv("CREDENTIALS_DIRECTORY");

    if (name[0] != '/' && !credentials) {
        error_format(
            error,
            "it is no absolute path, and systemd has passed no credentials (LoadCredential=)");
        return -ENOENT;
    }
    *ret = name[0] == '/' ? strdup(name) : format_text("%s/%s", credentials, name);
    return *ret ? 0 : -ENOMEM;
}

static int read_secret(const char *path, char **ret, Error *error) {
    AUTO_CLOSE int fd = open_path(O_RDONLY | O_NONBLOCK, "%s", path);
    AUTO_BUFFER Buffer text = {0};
    struct stat st;

    if (fd < 0)
        return fd;
    if (fstat(fd, &st) < 0)
        return -errno;
    if (!S_ISREG(st.st_mode))
        return refuse(error, "it is not a regular file");
    int r = read_all(fd, SECRET_MAX_BYTES, &text);
    if (r < 0)
        return r == -EFBIG ? refuse(error, "it is larger than %zu MiB", SECRET_MAX_BYTES >> 20) : r;
    if (!buffer_text(&text))
        return -ENOMEM;
    if (strlen(text.data) != text.length)
        return refuse(error,
                      "it is not text; use PEM rather than DER, and UTF-8 rather than UTF-16");

    const char *content =
        trim(text.data + (startswith(text.data, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0));
    return content[0] ? set_text(ret, content) : refuse(error, "it is empty");
}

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

    for (; text; number++) {
        bool ends_in_crlf = startswith(text + strcspn(text, "\r\n"), "\r\n");
        char *line = trim(strsep(&text, "\r\n"));

        if (ends_in_crlf)
            text++;
        int r = line[0] && line[0] != '#' ? add_user(line, users, error) : 0;
        if (r < 0)
            return r == -EINVAL ? refuse(error, "line %u: %s", number, error->text) : r;
    }
    return users->n > 0 ? 0 : refuse(error, "it names no user");
}

static int check_users(const char *text, Error *error) {
    AUTO_FREE char *copy = strdup(text);
    Users users = {0};

    int r = copy ? users_parse(copy, &users, error) : -ENOMEM;
    free(users.items);
    return r;
}

static int check_token(const char *text, Error *error) {
    for (; *text; text++)
        if ((unsigned char)*text <= ' ' || (unsigned char)*text > '~')
            return refuse(error, "a token is one word of printable ASCII");
    return 0;
}

static int check_secret(const Secrets *secrets, Secret secret, Error *error) {
    char *text = secrets->texts[secret];

    switch (secret) {
    case SECRET_KEY:
        return tls_check_identity(secrets->texts[SECRET_CERT], text, error);
    case SECRET_USERS:
        return check_users(text, error);
    case SECRET_TOKEN:
        return check_token(text, error);
    default:
        return tls_check_authorities(text, error);
    }
}

int secrets_load(Config *config, Error *error) {
    Secrets *secrets = &config->secrets;

    for (Secret secret = 0; secret < N_SECRETS; secret++) {
        const char *name = config->secret_files[secret];
        if (!name)
            continue;

        int r = find_file(name, &secrets->paths[secret], error);
        if (r >= 0)
            r = read_secret(secrets->paths[secret], &secrets->texts[secret], error);
        if (r >= 0)
            r = check_secret(secrets, secret, error);
        if (r < 0) {
            error_format(error, "%s %s: %s", keys[secret], name, error_text(error, r));
            return error_at(error, origin_of(config, secret), r);
        }
    }
    return 0;
}

bool secrets_equal(const Secrets *a, const Secrets *b) {
    for (Secret secret = 0; secret < N_SECRETS; secret++)
        if (!streq(or_empty(a->texts[secret]), or_empty(b->texts[secret])))
            return false;
    return true;
}

/* The file holds each text with its NUL. An empty text means "not set", as no secret is empty. */
int secrets_to_file(const Secrets *secrets) {
    AUTO_BUFFER Buffer all = {0};

    FOREACH(text, secrets->texts, N_SECRETS)
        buffer_add(&all, or_empty(*text), strlen(or_empty(*text)) + 1);
    return all.failed ? -ENOMEM : sealed_file("pmud-secrets", all.data, all.length);
}

int secrets_from_file(int fd, Secrets *secrets) {
    AUTO_BUFFER Buffer all = {0};
    size_t offset = 0;

    int r = read_all(fd, SIZE_MAX, &all);
    for (Secret secret = 0; r >= 0 && secret < N_SECRETS; secret++) {
        if (offset == all.length || !memchr(all.data + offset, '\0', all.length - offset))
            return -EBADMSG;
        r = set_text(&secrets->texts[secret], all.data[offset] ? all.data + offset : NULL);
        offset += strlen(all.data + offset) + 1;
    }
    return r;
}

void secrets_done(Secrets *secrets) {
    for (Secret secret = 0; secret < N_SECRETS; secret++) {
        free(secrets->texts[secret]);
        free(secrets->paths[secret]);
    }
}
