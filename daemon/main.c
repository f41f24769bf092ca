/* SPDX-License-Identifier: MIT */
#include "cli/commands.h"
#include "collectors/registry.h"
#include "ipc/channel.h"
#include "web/web.h"

int main(int argc, char **argv) {
    if (argc > 0 && streq(argv[0], WEB_PROCESS_NAME))
        return web_main(argc, argv);
    return run_command_line(argc, argv, collectors);
}
