/* SPDX-License-Identifier: MIT */
#include "web/sandbox.h"

#include <dlfcn.h>
#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <time.h>

#include "base/library.h"
#include "base/log.h"
#include "base/text.h"

#define SECCOMP_FUNCTIONS(X) \
    X(seccomp_init)          \
    X(seccomp_load) X(seccomp_release) X(seccomp_rule_add_array) X(seccomp_syscall_resolve_name)
DECLARE_LIBRARY(filters, SECCOMP_FUNCTIONS);
DEFINE_LIBRARY(filters, "libseccomp.so.2", SECCOMP_FUNCTIONS);

/* s390 has clone's first two arguments the other way round, and mmap's in a struct. */
#ifdef __s390__
#define CLONE_FLAGS 1
#define MMAP_FORBIDS 0
#else
#define CLONE_FLAGS 0
#define MMAP_FORBIDS PROT_EXEC
#endif

/* No architecture has all of these calls; add_rule() skips the names that are unknown. */
static const char allowed[] =
    "accept4 brk clock_gettime clock_gettime64 close epoll_ctl epoll_pwait epoll_pwait2 epoll_wait "
    "exit exit_group fstat fstat64 fstatat64 futex futex_time64 getpid getrandom getrusage "
    "getsockname getsockopt gettid gettimeofday madvise mremap munmap newfstatat poll ppoll "
    "pread64 read recv recvfrom recvmsg restart_syscall rseq rt_sigaction rt_sigprocmask "
    "rt_sigreturn sched_getaffinity sched_yield send sendmsg sendto set_robust_list setsockopt "
    "shutdown sigaltstack sigreturn statx time timerfd_create timerfd_settime timerfd_settime64 "
    "write writev";

static int add_rule(scmp_filter_ctx filter, uint32_t action, const char *name,
                    const struct scmp_arg_cmp *condition) {
    int number = filters.seccomp_syscall_resolve_name(name);

    if (number == __NR_SCMP_ERROR)
        return 0;
    return filters.seccomp_rule_add_array(filter, action, number, condition != NULL, condition);
}

static int add_rules(scmp_filter_ctx filter, bool with_threads) {
    const struct {
        const char *name;
        struct scmp_arg_cmp condition;
    } conditional[] = {
        {"mmap", {2, SCMP_CMP_MASKED_EQ, MMAP_FORBIDS, 0}},
        {"mmap2", {2, SCMP_CMP_MASKED_EQ, PROT_EXEC, 0}},
        {"mprotect", {2, SCMP_CMP_MASKED_EQ, PROT_EXEC, 0}},
        {"fcntl", {1, SCMP_CMP_LE, F_SETFL}},
        {"fcntl64", {1, SCMP_CMP_LE, F_SETFL}},
        {"tgkill", {0, SCMP_CMP_EQ, (scmp_datum_t)getpid()}},
    };
    char names[sizeof(allowed)], *rest = memcpy(names, allowed, sizeof(allowed));

    /* A filter cannot see clone3's flags. ENOSYS makes the C library fall back on clone. */
    int r = add_rule(filter, SCMP_ACT_ERRNO(ENOSYS), "clone3", NULL);
    while (r >= 0 && rest)
        r = add_rule(filter, SCMP_ACT_ALLOW, strsep(&rest, " "), NULL);
    for (size_t i = 0; r >= 0 && i < ELEMENTSOF(conditional); i++)
        r = add_rule(filter, SCMP_ACT_ALLOW, conditional[i].name, &conditional[i].condition);
    if (r >= 0 && with_threads)
        r = add_rule(
            filter, SCMP_ACT_ALLOW, "clone",
            &(struct scmp_arg_cmp){CLONE_FLAGS, SCMP_CMP_MASKED_EQ, CLONE_THREAD, CLONE_THREAD});
    return r;
}

int enter_sandbox(bool with_threads) {
    tzset(); /* or formatting the first date would open the time zone file */

    int r = filters_load();
    if (r < 0)
        return r;
    scmp_filter_ctx filter = filters.seccomp_init(SCMP_ACT_ERRNO(EPERM));
    if (!filter)
        return -ENOMEM;
    r = add_rules(filter, with_threads);
    if (r >= 0)
        r = filters.seccomp_load(filter);
    filters.seccomp_release(filter);
    (void)dlclose(TAKE_PTR(filters.handle));
    return r;
}

#define NOBODY 65534

static int become(const char *user) {
    const struct passwd *entry = getpwnam(user);

    if (!entry) {
        log_fields(streq(user, "pmud") ? LOG_DEBUG : LOG_WARNING, NULL,
                   "There is no user '%s'; the web process runs as nobody.", user);
        entry = getpwnam("nobody");
    }
    uid_t uid = entry ? entry->pw_uid : NOBODY;
    gid_t gid = entry ? entry->pw_gid : NOBODY;
    if (setgroups(0, NULL) < 0 || setresgid(gid, gid, gid) < 0 || setresuid(uid, uid, uid) < 0)
        return -errno;
    return 0;
}

int drop_privileges(const char *user) {
    struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
    struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};

    /* Emptying the bounding set needs CAP_SETPCAP. If it fails, no_new_privs makes the set moot. */
    for (unsigned long capability = 0; prctl(PR_CAPBSET_DROP, capability, 0, 0, 0) == 0;)
        capability++;

    int r = geteuid() == 0 ? become(user) : 0;
    if (r == -EPERM || r == -EINVAL)
        log_warning("The web process cannot become '%s' (%s), and stays root without capabilities. "
                    "Remedy: give pmud CAP_SETUID and CAP_SETGID.",
                    user, strerror(-r));
    else if (r < 0)
        return log_errno(r, "The web process cannot become '%s'", user);

    if (syscall(SYS_capset, &header, none) < 0 || prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
        prctl(PR_SET_DUMPABLE, 0, 0, 0, 0) < 0)
        return log_errno(-errno, "The web process cannot give up its capabilities");
    return 0;
}
