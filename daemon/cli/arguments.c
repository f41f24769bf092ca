/* SPDX-License-Identifier: MIT */
#include "cli/commands.h"

#include <getopt.h>

#include "config/address.h"
#include "config/spelling.h"

/* What take_option() returns in place of an exit status when the command is still to run. */
#define GO_ON (-1)

typedef struct Command {
    const char *name, *synopsis, *purpose;
    int (*run)(const Invocation *invocation);
    int min_arguments, max_arguments;
    bool takes_json, takes_listen, takes_verify, takes_perf;
} Command;

static const Command commands[] = {
    {"", "", "run in the foreground", command_run, .takes_listen = true},
    {"check", "", "validate the configuration and print it merged", command_check,
     .takes_listen = true},
    {"once", "[--json]", "sample one interval and print it", command_once, .takes_json = true},
    {"list", "[GLOB]", "list the events that this machine offers", command_list,
     .max_arguments = 1},
    {"import", "", "take this processor's event and metric names from perf", command_import,
     .takes_perf = true},
    {"doctor", "[--json]", "try the configuration; say what fails and what mends it",
     command_doctor, .takes_json = true, .takes_verify = true},
    {"status", "[--json]", "show the running daemon's sections, rates and resources",
     command_status, .takes_json = true},
    {"pause", "-- COMMAND", "give the hardware counters back while COMMAND runs", command_pause, 1,
     INT_MAX},
    {"reload", "", "reload the running daemon, and wait for the outcome", command_reload},
};

static int print_help(void) {
    AUTO_BUFFER Buffer text = {0};

    buffer_puts(&text, "Serves performance counters as Prometheus metrics and JSON.\n\nUsage:\n");
    FOREACH(command, commands, ELEMENTSOF(commands))
        buffer_printf(&text, "  pmud %s %-*s %s\n", command->name, 17 - (int)strlen(command->name),
                      command->synopsis, command->purpose);
    buffer_puts(&text,
                "\nOptions:\n"
                "  -c, --config FILE       instead of " DEFAULT_CONFIG "\n"
                "      --listen ADDR       instead of the file's addresses; may be repeated\n"
                "      --log-level LEVEL   error, warning, notice, info or debug\n"
                "      --perf PATH         import runs this perf\n"
                "      --verify            doctor also compares the counts with known loads\n"
                "  -h, --help\n"
                "  -V, --version\n");
    return print_buffer(&text);
}

#define usage_error(format, ...) (log_error(format " (see 'pmud --help')", __VA_ARGS__), EXIT_USAGE)

static int take_option(int option, const char *written, Invocation *invocation, Strings *listen) {
    Error error = {0};

    switch (option) {
    case 'c':
        invocation->file.path = optarg;
        invocation->file.optional = false;
        return GO_ON;
    case 'a':
        if (address_parse(optarg, &(Address){0}, &error) < 0)
            return usage_error("--listen: %s", error.text);
        return strings_add(listen, optarg) < 0 ? EXIT_FAILURE : GO_ON;
    case 'l':
        if (log_level_from_name(optarg) < 0)
            return usage_error("--log-level: '%s' is not error, warning, notice, info or debug",
                               optarg);
        log_open(log_level_from_name(optarg));
        return GO_ON;
    case 'j':
        invocation->json = true;
        return GO_ON;
    case 'p':
        invocation->perf = optarg;
        return GO_ON;
    case 'v':
        invocation->verify = true;
        return GO_ON;
    case 'h':
        return print_help();
    case 'V':
        return puts("pmud " PACKAGE_VERSION) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
    case ':':
        return usage_error("%s needs a value", written);
    default:
        return usage_error("unknown option %s", written);
    }
}

static int dispatch(Invocation *invocation, int n_words, char **words) {
    Spelling spelling = {.word = n_words > 0 ? words[0] : ""};
    int n_arguments = MAX(n_words - 1, 0);
    char **arguments = n_words > 0 ? words + 1 : words;

    FOREACH(command, commands, ELEMENTSOF(commands)) {
        if (!streq(command->name, spelling.word)) {
            spelling_offer(&spelling, command->name);
            continue;
        }
        if (n_arguments > command->max_arguments)
            return usage_error("unexpected argument '%s'", arguments[command->max_arguments]);
        if (n_arguments < command->min_arguments)
            return usage_error("the usage is: pmud %s %s", command->name, command->synopsis);
        if (invocation->json && !command->takes_json)
            return usage_error("%s does not apply here", "--json");
        if (invocation->verify && !command->takes_verify)
            return usage_error("%s does not apply here", "--verify");
        if (invocation->perf && !command->takes_perf)
            return usage_error("%s does not apply here", "--perf");
        if (invocation->file.listen->n > 0 && !command->takes_listen)
            return usage_error("%s does not apply here", "--listen");
        invocation->arguments = arguments;
        return command->run(invocation);
    }
    return usage_error("unknown command '%s'%s", spelling.word, spelling_hint(&spelling));
}

int run_command_line(int argc, char **argv, const Collector *const *collectors) {
    static const struct option options[] = {
        {"config", required_argument, NULL, 'c'},
        {"listen", required_argument, NULL, 'a'},
        {"log-level", required_argument, NULL, 'l'},
        {"json", no_argument, NULL, 'j'},
        {"verify", no_argument, NULL, 'v'},
        {"help", no_argument, NULL, 'h'},
        {"version", no_argument, NULL, 'V'},
        {"perf", required_argument, NULL, 'p'},
        {0},
    };
    /* Static, since a worker that is stuck in the kernel may outlast this function. */
    static Strings listen;
    static Invocation invocation;

    invocation = (Invocation){collectors, {DEFAULT_CONFIG, .optional = true, .listen = &listen}};
    log_open(LOG_INFO);
    for (int option; (option = getopt_long(argc, argv, ":c:hV", options, NULL)) >= 0;) {
        int status = take_option(option, argv[optind - 1], &invocation, &listen);
        if (status != GO_ON)
            return status;
    }
    return dispatch(&invocation, argc - optind, argv + optind);
}
