/* SPDX-License-Identifier: MIT */
#include "bpf/library.h"

#include <pthread.h>
#include <sys/mman.h>

#include "base/buffer.h"
#include "base/log.h"
#include "bpf/explain.h"

DEFINE_LIBRARY(libbpf, LIBBPF_FILE, LIBBPF_FUNCTIONS);

__attribute__((format(printf, 2, 0))) static int
log_for_libbpf(enum libbpf_print_level level, const char *format, va_list arguments) {
    AUTO_BUFFER Buffer text = {0};

    if (level != LIBBPF_WARN || log_max_level() < LOG_DEBUG)
        return 0;
    buffer_vprintf(&text, format, arguments);
    for (char *rest = buffer_text(&text) ? text.data : NULL, *line;
         (line = strsep(&rest, "\n")) && *line;)
        log_fields(LOG_DEBUG, NULL, "%s", line);
    return 0;
}

static void redirect_messages(void) {
    (void)libbpf.libbpf_set_print(log_for_libbpf);
}

int libbpf_start(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;

    int r = libbpf_load();
    if (r >= 0)
        (void)pthread_once(&once, redirect_messages);
    return r;
}

int map_memory(int fd, size_t size, void *ret) {
    void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

    if (memory == MAP_FAILED)
        return -errno;
    (void)madvise(memory, size, MADV_DONTFORK);
    memcpy(ret, &memory, sizeof(memory));
    return 0;
}

void unmap_memory(void *memory, size_t size) {
    if (memory)
        (void)munmap(memory, size);
}

int run_program_on(int program, int cpu) {
    struct bpf_test_run_opts options = {
        .sz = sizeof(options), .flags = BPF_F_TEST_RUN_ON_CPU, .cpu = (uint32_t)cpu};

    return libbpf.bpf_prog_test_run_opts(program, &options);
}
