/* SPDX-License-Identifier: MIT */
#include "web/http/passwords.h"

#include <crypt.h>
#include <sys/random.h>

#include "base/worker.h"
#include "config/secrets.h"
#include "config/tls.h"

#define WAITING_MAX 256
#define REBUFFS_KEPT 16384
#define TIMEOUT (5 * SECOND)

#define CRYPT_FUNCTIONS(X) X(crypt_r)
DECLARE_LIBRARY(xcrypt, CRYPT_FUNCTIONS);
DEFINE_LIBRARY(xcrypt, CRYPT_LIBRARY, CRYPT_FUNCTIONS);

static uint8_t key[32];

int digests_init(void) {
    return getrandom(key, sizeof(key), 0) < 0 ? -errno : tls_load();
}

int digest_of(const char *text, Digest *ret) {
    int r =
        tls.gnutls_hmac_fast(GNUTLS_MAC_SHA256, key, sizeof(key), text, strlen(text), ret->bytes);

    return r < 0 ? -ENOMEM : 0;
}

bool digests_equal(const Digest *a, const Digest *b) {
    return tls.gnutls_memcmp(a->bytes, b->bytes, sizeof(a->bytes)) == 0;
}

typedef struct Account {
    Digest name, hash;
    Digest accepted; /* of the last credentials that were right; 0 before */
} Account;

struct Passwords {
    Users users;
    Account *accounts;
    TAILQ_HEAD(, Attempt) waiting; /* in order of arrival */
    size_t n_waiting;
    size_t costliest;                /* of the users */
    uint64_t rebuffed[REBUFFS_KEPT]; /* the digests' starts; a ring */
    size_t n_rebuffs;
    void (*woken)(void);

    WorkQueue *queue;
    Job job;
    char *credentials; /* that the job checks; NULL if there is none */
    Digest digest;
    Account *match;
    struct crypt_data scratch;
};

/* An unknown name takes as long as a wrong password of the costliest user. */
static void run_check(Job *job) {
    Passwords *passwords = CONTAINER_OF(job, Passwords, job);
    char *password = passwords->credentials;
    size_t index = passwords->costliest;
    bool known = false;
    Digest name, hash;

    passwords->match = NULL;
    if (digest_of(strsep(&password, ":"), &name) < 0)
        return;
    for (size_t i = 0; i < passwords->users.n; i++) {
        bool same = digests_equal(&name, &passwords->accounts[i].name);
        index ^= (index ^ i) * same;
        known |= same;
    }
    const char *text =
        xcrypt.crypt_r(password, passwords->users.items[index].hash, &passwords->scratch);
    if (text && digest_of(text, &hash) >= 0 &&
        digests_equal(&hash, &passwords->accounts[index].hash) && known)
        passwords->match = &passwords->accounts[index];
}

static void decide(Passwords *passwords, Attempt *attempt, Admission admission) {
    TAILQ_REMOVE(&passwords->waiting, attempt, link);
    passwords->n_waiting--;
    TAILQ_EACH(other, &passwords->waiting, link)
        if (IN6_ARE_ADDR_EQUAL(&other->peer, &attempt->peer))
            other->crowd--;
    if (admission == ADMISSION_OVERLOADED)
        memcpy(&passwords->rebuffed[passwords->n_rebuffs++ % REBUFFS_KEPT], &attempt->digest,
               sizeof(uint64_t));
    free(TAKE_PTR(attempt->credentials));
    attempt->admission = admission;
    attempt->decided(attempt);
}

static void check_next(Passwords *passwords);

static void check_done(Job *job) {
    Passwords *passwords = CONTAINER_OF(job, Passwords, job);
    usec_t now = now_usec();

    free(TAKE_PTR(passwords->credentials));
    if (passwords->match)
        passwords->match->accepted = passwords->digest;
    TAILQ_EACH_SAFE(attempt, &passwords->waiting, link) {
        if (digests_equal(&attempt->digest, &passwords->digest))
            decide(passwords, attempt,
                   passwords->match ? ADMISSION_GRANTED : ADMISSION_NO_PASSWORD);
        else if (now > attempt->since + TIMEOUT)
            decide(passwords, attempt, ADMISSION_OVERLOADED);
    }
    check_next(passwords);
    passwords->woken();
}

static bool ranks_below(const Attempt *a, const Attempt *b) {
    return a->crowd != b->crowd ? a->crowd > b->crowd : a->rebuffs < b->rebuffs;
}

static void check_next(Passwords *passwords) {
    Attempt *best = NULL;

    TAILQ_EACH(attempt, &passwords->waiting, link)
        if (!best || !ranks_below(attempt, best))
            best = attempt;
    if (!best || passwords->credentials)
        return;
    passwords->credentials = TAKE_PTR(best->credentials);
    passwords->digest = best->digest;
    passwords->job = (Job){.run = run_check, .done = check_done};
    work_queue_submit(passwords->queue, &passwords->job);
}

static void make_room(Passwords *passwords) {
    Attempt *worst = TAILQ_FIRST(&passwords->waiting);

    TAILQ_EACH(attempt, &passwords->waiting, link)
        if (ranks_below(attempt, worst))
            worst = attempt;
    if (worst)
        decide(passwords, worst, ADMISSION_OVERLOADED);
}

Admission passwords_check(Passwords *passwords, Attempt *attempt, const char *name,
                          const char *password) {
    AUTO_FREE char *credentials = format_text("%s:%s", name, password);
    bool remembered = false;

    if (!credentials || digest_of(credentials, &attempt->digest) < 0)
        return ADMISSION_OVERLOADED;
    FOREACH(account, passwords->accounts, passwords->users.n)
        remembered |= digests_equal(&account->accepted, &attempt->digest);
    if (remembered)
        return ADMISSION_GRANTED;

    if (passwords->n_waiting == WAITING_MAX)
        make_room(passwords);
    attempt->credentials = TAKE_PTR(credentials);
    attempt->since = now_usec();
    attempt->crowd = 1;
    FOREACH(start, passwords->rebuffed, MIN(passwords->n_rebuffs, REBUFFS_KEPT))
        attempt->rebuffs += memcmp(start, &attempt->digest, sizeof(*start)) == 0;
    TAILQ_EACH(other, &passwords->waiting, link)
        if (IN6_ARE_ADDR_EQUAL(&other->peer, &attempt->peer))
            attempt->crowd = ++other->crowd;
    TAILQ_INSERT_TAIL(&passwords->waiting, attempt, link);
    passwords->n_waiting++;
    check_next(passwords);
    return ADMISSION_UNDECIDED;
}

int passwords_new(sd_event *loop, char *text, void (*woken)(void), Passwords **ret) {
    Passwords *passwords = *ret = calloc(1, sizeof(Passwords));

    int r = passwords ? xcrypt_load() : -ENOMEM;
    if (r >= 0)
        r = users_parse(text, &passwords->users, &(Error){0});
    if (r >= 0)
        r = workers_init(loop);
    if (r < 0)
        return r;

    TAILQ_INIT(&passwords->waiting);
    passwords->woken = woken;
    passwords->queue = work_queue_new();
    passwords->accounts = calloc(passwords->users.n, sizeof(Account));
    if (!passwords->queue || !passwords->accounts)
        return -ENOMEM;
    FOREACH(user, passwords->users.items, passwords->users.n)
        if (user->cost > passwords->users.items[passwords->costliest].cost)
            passwords->costliest = (size_t)(user - passwords->users.items);
    for (size_t i = 0; i < passwords->users.n; i++)
        if (digest_of(passwords->users.items[i].name, &passwords->accounts[i].name) < 0 ||
            digest_of(passwords->users.items[i].hash, &passwords->accounts[i].hash) < 0)
            return -ENOMEM;
    return 0;
}
