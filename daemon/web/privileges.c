/* SPDX-License-Identifier: MIT */
#include "web/privileges.h"

#include <errno.h>
#include <grp.h>
#include <linux/capability.h>
#include <pwd.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"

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
