/* SPDX-License-Identifier: MIT */
#include "collectors/registry.h"
#include "config/secrets.h"
#include "fuzz.h"
#include "sampler/check.h"

static bool load_and_print(const void *data, size_t size, Buffer *out) {
    CLEANUP(config_unrefp) Config *config = NULL;
    ConfigFile file = {"pmud.conf"};
    Error error = {0};

    write_file(file.path, data, size);
    free(config_control_socket(&file));
    if (load_checked_config(&file, collectors, &config, &error) < 0) {
        assert(startswith(error.text, "pmud.conf:"));
        return false;
    }
    config_print(config, out);
    return true;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    AUTO_FREE char *text = text_of(data, size);
    AUTO_BUFFER Buffer printed = {0};
    Users users = {0};

    (void)load_and_print(data, size, &printed);
    (void)users_parse(text, &users, &(Error){0});
    free(users.items);
    return 0;
}
