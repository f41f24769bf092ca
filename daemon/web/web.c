/* SPDX-License-Identifier: MIT */
#include "web/web.h"

#include <malloc.h>
#include <signal.h>
#include <sys/prctl.h>

#include "base/log.h"
#include "ipc/channel.h"
#include "web/http/guard.h"
#include "web/http/link.h"
#include "web/http/mhd.h"
#include "web/http/server.h"
#include "web/sandbox.h"

/* A terminal signals both processes, but only the sampler should act on it. */
static void leave_signals_to_sampler(void) {
    sigset_t none;

    (void)signal(SIGHUP, SIG_IGN);
    (void)signal(SIGINT, SIG_IGN);
    (void)signal(SIGPIPE, SIG_IGN);
    (void)sigemptyset(&none);
    (void)sigprocmask(SIG_SETMASK, &none, NULL);
}

static int serve(void) {
    Secrets secrets = {0};
    sd_event *loop;

    int r = link_receive_secrets(WEB_CHANNEL_FD, &secrets);
    if (r < 0)
        return log_errno(r, "The web process gets no settings from the sampler");
    r = mhd_start(guard_needs_gnutls(&secrets));
    if (r < 0)
        return log_errno(r, "The web process needs " MHD_LIBRARY);
    r = sd_event_new(&loop);
    if (r >= 0)
        r = server_start(loop, WEB_CHANNEL_FD, &secrets);
    if (r < 0)
        return log_errno(r, "The web process cannot start");

    r = enter_sandbox(secrets.texts[SECRET_USERS]);
    if (r == -ECANCELED)
        log_warning("This kernel takes no seccomp filter, so the web process runs without one.");
    else if (r < 0)
        return log_errno(r, "The web process cannot confine itself with libseccomp");

    /* Freed large answers go back to the kernel, rather than leave holes in the heap. */
    (void)mallopt(M_MMAP_THRESHOLD, 256 << 10);
    (void)mallopt(M_TRIM_THRESHOLD, 1 << 20);
    (void)mallopt(M_ARENA_MAX, 1);
    (void)malloc_trim(0);
    r = sd_event_loop(loop);
    return r < 0 ? log_errno(r, "The web process cannot serve") : r;
}

int web_main(int argc, char **argv) {
    uint64_t level;

    if (argc != 3 || parse_u64(argv[1], &level) < 0) {
        log_error("The web process is started by pmud itself.");
        return 2;
    }
    log_open((int)MIN(level, LOG_DEBUG));
    (void)prctl(PR_SET_NAME, WEB_PROCESS_NAME, 0, 0, 0);
    closefrom(WEB_CHANNEL_FD + 1);
    log_drop_when_blocked();
    leave_signals_to_sampler();
    if (drop_privileges(argv[2]) < 0)
        return EXIT_FAILURE;
    /* Changing user clears this setting, so it comes last. If the sampler has died already, the
     * closed channel ends this process. */
    (void)prctl(PR_SET_PDEATHSIG, SIGKILL, 0, 0, 0);
    /* _exit(), since libraries' destructors must not run beside a worker or in the sandbox. */
    _exit(serve() == 0 ? EXIT_SUCCESS : EXIT_FAILURE);
}
