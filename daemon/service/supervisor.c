/* SPDX-License-Identifier: MIT */
#include "service/supervisor.h"

#include <spawn.h>
#include <sys/wait.h>

#include "base/log.h"
#include "base/loop.h"
#include "config/secrets.h"

#define LEAST_TIME_BETWEEN_STARTS (250 * MSEC)
/* A process that exits with an error would probably fail again at once, so wait longer. */
#define DELAY_AFTER_FAILURE (5 * SECOND)
#define RETIRE_TIMEOUT (2 * SECOND)

/* Without CAP_KILL the signal may fail, but the process also exits when its channel closes. */
static void kill_web(Supervisor *supervisor) {
    supervisor->requests = sd_event_source_unref(supervisor->requests);
    closep(&supervisor->channel);
    if (supervisor->pid > 0)
        (void)kill(supervisor->pid, SIGKILL);
}

static void reap(Supervisor *supervisor) {
    kill_web(supervisor);
    supervisor->exit = sd_event_source_unref(supervisor->exit);
    if (supervisor->pid > 0)
        (void)waitpid(supervisor->pid, NULL, 0);
    supervisor->pid = 0;
}

static int on_exit_of_web(sd_event_source *source, const siginfo_t *info, void *userdata) {
    Supervisor *supervisor = userdata;
    usec_t delay = LEAST_TIME_BETWEEN_STARTS;

    if (info->si_code != CLD_EXITED)
        log_warning("The web process was killed by SIG%s; starting another.",
                    or_empty(sigabbrev_np(info->si_status)));
    else if (info->si_status != 0) {
        log_warning("The web process failed with status %d; starting another.", info->si_status);
        delay = DELAY_AFTER_FAILURE;
    }
    supervisor->pid = 0; /* sd-event reaps it */
    reap(supervisor);
    timer_set(supervisor->timer, supervisor->started_at + delay);
    return 0;
}

static int on_request(sd_event_source *source, int fd, uint32_t events, void *userdata) {
    Supervisor *supervisor = userdata;

    int topic = channel_receive_request(fd);
    if (topic >= 0)
        supervisor->on_requested(supervisor, (Topic)topic);
    else if (topic == -ECONNRESET)
        (void)sd_event_source_set_enabled(source, SD_EVENT_OFF); /* it is exiting */
    else if (topic != -EAGAIN) {
        log_errno(topic, "The web process sent something other than a request");
        kill_web(supervisor);
    }
    return 0;
}

/* /proc/self/exe is this very program, even after an upgrade has replaced its file. */
static int spawn(Supervisor *supervisor, int channel) {
    char name[] = WEB_PROCESS_NAME, level[16];
    posix_spawn_file_actions_t actions;

    (void)snprintf(level, sizeof(level), "%d", log_max_level());
    int error = posix_spawn_file_actions_init(&actions);
    if (error != 0)
        return -error;
    error = posix_spawn_file_actions_adddup2(&actions, channel, WEB_CHANNEL_FD);
    if (error == 0)
        error = posix_spawn(&supervisor->pid, "/proc/self/exe", &actions, NULL,
                            (char *[]){name, level, supervisor->config->user, NULL}, environ);
    (void)posix_spawn_file_actions_destroy(&actions);
    return -error;
}

static int start(Supervisor *supervisor) {
    int ends[2];

    assert(supervisor->pid == 0 && supervisor->channel < 0);
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends) < 0)
        return -errno;
    AUTO_CLOSE int theirs = ends[1];
    supervisor->channel = ends[0];

    AUTO_CLOSE int secrets = secrets_to_file(&supervisor->config->secrets);
    int r = secrets < 0 ? secrets
                        : channel_send(supervisor->channel, &(Message){MESSAGE_SECRETS},
                                       &(Descriptors){{secrets}, 1});
    if (r >= 0)
        r = spawn(supervisor, theirs);
    if (r >= 0)
        r = sd_event_add_child(supervisor->loop, &supervisor->exit, supervisor->pid, WEXITED,
                               on_exit_of_web, supervisor);
    if (r >= 0)
        r = sd_event_add_io(supervisor->loop, &supervisor->requests, supervisor->channel, EPOLLIN,
                            on_request, supervisor);
    return r;
}

static int on_timer(sd_event_source *timer, uint64_t due, void *userdata) {
    Supervisor *supervisor = userdata;

    if (supervisor->pid > 0) {
        kill_web(supervisor); /* it was told to retire, and has not exited in time */
        return 0;
    }
    supervisor->started_at = now_usec();
    int r = start(supervisor);
    if (r < 0) {
        log_errno(r, "Cannot start the web process");
        reap(supervisor);
        timer_set(timer, supervisor->started_at + DELAY_AFTER_FAILURE);
    } else
        supervisor->on_started(supervisor);
    return 0;
}

int supervisor_init(Supervisor *supervisor, sd_event *loop) {
    supervisor->loop = loop;
    supervisor->channel = -1;
    return timer_new(loop, on_timer, supervisor, &supervisor->timer);
}

void supervisor_done(Supervisor *supervisor) {
    reap(supervisor);
    sd_event_source_unref(supervisor->timer);
    config_unref(supervisor->config);
}

void supervisor_configure(Supervisor *supervisor, Config *config) {
    CLEANUP(config_unrefp) Config *old = supervisor->config;

    supervisor->config = config_ref(config);
    if (!old)
        timer_set(supervisor->timer, 0);
    if (!old || (streq(old->user, config->user) && secrets_equal(&old->secrets, &config->secrets)))
        return;
    supervisor_send(supervisor, &(Message){.kind = MESSAGE_RETIRE}, NULL);
    if (supervisor->pid > 0)
        timer_set(supervisor->timer, now_usec() + RETIRE_TIMEOUT);
}

void supervisor_send(Supervisor *supervisor, const Message *message,
                     const Descriptors *descriptors) {
    int r = supervisor->channel < 0 ? 0 : channel_send(supervisor->channel, message, descriptors);

    if (r >= 0 || r == -EPIPE || r == -ECONNRESET)
        return;
    log_errno(r, "The web process does not take its messages");
    kill_web(supervisor);
}
