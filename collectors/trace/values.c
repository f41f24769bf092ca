/* SPDX-License-Identifier: MIT */
#include "collectors/trace/values.h"

#include <arpa/inet.h>
#include <seccomp.h>
#include <signal.h>

#include "base/file.h"
#include "base/library.h"
#include "bpf/trace_layout.h"
#include "sampler/machine.h"

#define ERRNO_MAX 4095
/* Of a device's number, as the kernel keeps it. */
#define MINOR_BITS 20

#define SECCOMP_FUNCTIONS(X) \
    X(seccomp_syscall_resolve_num_arch) X(seccomp_syscall_resolve_name_arch)
DECLARE_LIBRARY(syscall_names, SECCOMP_FUNCTIONS);
DEFINE_LIBRARY(syscall_names, "libseccomp.so.2", SECCOMP_FUNCTIONS);

#if defined(__x86_64__)
#define ARCH_32_BIT SCMP_ARCH_X86
#elif defined(__aarch64__)
#define ARCH_32_BIT SCMP_ARCH_ARM
#elif defined(__s390x__)
#define ARCH_32_BIT SCMP_ARCH_S390
#else
#define ARCH_32_BIT SCMP_ARCH_NATIVE
#endif

/* Tracepoints see these, although no program does, and so the C library has no names for them. */
#define FIRST_KERNEL_ERRNO 512
static const char *const kernel_errnos[] = {"ERESTARTSYS", "ERESTARTNOINTR", "ERESTARTNOHAND",
                                            "ENOIOCTLCMD", "ERESTART_RESTARTBLOCK"};

int load_syscall_names(void) {
    return syscall_names_load();
}

Naming naming_of(const RecordField *field) {
    static const char *const results[] = {"ret", "retval", "rc", "err", "error", "res", NULL};

    if (field->shape == SHAPE_IP_ADDRESS)
        return NAMING_IP_ADDRESS;
    if (field->shape != SHAPE_INTEGER)
        return field->shape == SHAPE_ADDRESS ? NAMING_NUMBER : NAMING_TEXT;
    if (field->n_names > 0)
        return NAMING_KERNEL;
    if (streq(field->type, "dev_t"))
        return NAMING_DEVICE;
    if (streq(field->name, "sig"))
        return NAMING_SIGNAL;
    return field->is_signed && in_list(results, field->name) ? NAMING_RESULT : NAMING_NUMBER;
}

static const char *name_errno(uint64_t number) {
    if (number - FIRST_KERNEL_ERRNO < ELEMENTSOF(kernel_errnos))
        return kernel_errnos[number - FIRST_KERNEL_ERRNO];
    return number - 1 < ERRNO_MAX ? strerrorname_np((int)number) : NULL;
}

static const char *name_signal(uint64_t number) {
    return number - 1 < NSIG ? sigabbrev_np((int)number) : NULL;
}

/* The letters start with an F if a flush precedes the operation. */
static const char *name_operation(const char *letters) {
    switch (letters[letters[0] == 'F' && letters[1] && strchr("RWD", letters[1])]) {
    case 'R':
        return "read";
    case 'W':
        return "write";
    case 'D':
        return "discard";
    case 'F':
        return "flush";
    default:
        return "control";
    }
}

/* The file may spell a narrow field's constant with or without its sign. */
static uint64_t within_field(const RecordField *field, uint64_t value) {
    return field->size < sizeof(value) ? value & ((1ULL << 8 * field->size) - 1) : value;
}

static void put_kernel_name(const RecordField *field, uint64_t value, Buffer *out) {
    uint64_t rest = within_field(field, value);

    FOREACH(name, field->names, field->n_names) {
        uint64_t named = within_field(field, name->value);

        if (!field->names_bits && named == rest) {
            buffer_puts(out, name->name);
            return;
        }
        if (field->names_bits && named != 0 && (rest & named) == named) {
            buffer_printf(out, "%s%s", out->length > 0 ? "|" : "", name->name);
            rest &= ~named;
        }
    }
    if (out->length > 0 && rest != 0)
        buffer_printf(out, "|0x%jx", (uintmax_t)rest);
}

static int put_syscall(uint64_t value, Buffer *out) {
    bool is_32_bit = value >> 32 == SYSCALL_32_BIT >> 32;
    AUTO_FREE char *name = NULL;

    errno = 0;
    if ((int)value >= 0)
        name = syscall_names.seccomp_syscall_resolve_num_arch(
            is_32_bit ? ARCH_32_BIT : SCMP_ARCH_NATIVE, (int)value);
    if (!name && errno == ENOMEM)
        return -ENOMEM;
    if (name)
        buffer_puts(out, name);
    else if (is_32_bit)
        buffer_printf(out, "%u (32-bit)", (uint32_t)value);
    return 0;
}

static int put_name(const ValueType *type, const uint64_t *words, const char *sysfs, Buffer *out) {
    char text[NAME_MAX + 1];
    uint64_t value = *words;

    switch (type->naming) {
    case NAMING_TEXT:
        buffer_add(out, words, strnlen((const char *)words, TEXT_WORDS * sizeof(*words)));
        break;
    case NAMING_OPERATION:
        buffer_puts(out, name_operation((const char *)words));
        break;
    case NAMING_IP_ADDRESS:
        buffer_puts(
            out, inet_ntop(type->field->size == 4 ? AF_INET : AF_INET6, words, text, sizeof(text)));
        break;
    case NAMING_KERNEL:
        put_kernel_name(type->field, value, out);
        break;
    case NAMING_DEVICE:
        (void)snprintf(text, sizeof(text), "%ju:%ju", (uintmax_t)value >> MINOR_BITS,
                       (uintmax_t)value % (1U << MINOR_BITS));
        machine_name_device(sysfs, text);
        buffer_puts(out, text);
        break;
    case NAMING_RESULT:
        if (name_errno(-value))
            buffer_printf(out, "-%s", name_errno(-value));
        break;
    case NAMING_ERRNO:
        if (name_errno(-value))
            buffer_puts(out, name_errno(-value));
        else
            buffer_printf(out, "%jd", (intmax_t)-value);
        break;
    case NAMING_SIGNAL:
        if (name_signal(value))
            buffer_printf(out, "SIG%s", name_signal(value));
        break;
    case NAMING_SYSCALL:
        return put_syscall(value, out);
    case NAMING_NUMBER:
        break;
    }
    return 0;
}

char *value_format(const ValueType *type, const uint64_t *words, const char *sysfs) {
    AUTO_BUFFER Buffer text = {0};

    if (put_name(type, words, sysfs, &text) < 0)
        return NULL;
    if (text.length == 0 && type->naming != NAMING_TEXT && type->is_signed)
        buffer_printf(&text, "%jd", (intmax_t)*words);
    else if (text.length == 0 && type->naming != NAMING_TEXT)
        buffer_printf(&text, "%ju", (uintmax_t)*words);
    return buffer_take(&text);
}

static bool find_kernel_name(const ValueType *type, const char *text, WideInteger *ret) {
    FOREACH(name, type->field->names, type->field->n_names)
        if (streq(text, name->name)) {
            *ret = type->is_signed ? (WideInteger)(int64_t)name->value
                                   : (WideInteger)within_field(type->field, name->value);
            return true;
        }
    return false;
}

static bool find_device(const char *text, const char *sysfs, WideInteger *ret) {
    const char *name = startswith(text, "/dev/") ? startswith(text, "/dev/") : text;
    AUTO_FREE char *numbers = NULL;
    char *end;

    if (!strchr(name, '/') && read_text(&numbers, "%s/class/block/%s/dev", sysfs, name) >= 0)
        text = numbers;
    unsigned long major = strtoul(text, &end, 10);
    if (end == text || *end != ':' || !isdigit((unsigned char)end[1]))
        return false;
    unsigned long minor = strtoul(end + 1, &end, 10);
    *ret = (WideInteger)major << MINOR_BITS | minor;
    return !*end && minor >> MINOR_BITS == 0;
}

/* Names that mean the same in any field. */
static bool find_library_name(const char *text, uint64_t *ret) {
    for (*ret = 1; *ret <= ERRNO_MAX; ++*ret)
        if (streq(text, or_empty(name_errno(*ret))) ||
            (name_signal(*ret) && streq(or_empty(startswith(text, "SIG")), name_signal(*ret))))
            return text[0];
    return false;
}

bool value_parse(const ValueType *type, const char *text, const char *sysfs, WideInteger *ret) {
    bool is_negative = text[0] == '-';
    uint64_t magnitude;

    if (type->naming == NAMING_KERNEL && find_kernel_name(type, text, ret))
        return true;
    if (type->naming == NAMING_DEVICE && find_device(text, sysfs, ret))
        return true;
    if (type->naming == NAMING_SYSCALL &&
        (*ret = syscall_names.seccomp_syscall_resolve_name_arch(SCMP_ARCH_NATIVE, text)) >= 0)
        return true;
    if (parse_u64(text + is_negative, &magnitude) < 0 &&
        (!find_library_name(text + is_negative, &magnitude) ||
         (type->naming == NAMING_RESULT && !is_negative)))
        return false;
    *ret = is_negative ? -(WideInteger)magnitude : magnitude;
    return true;
}

uint64_t syscall_of_32_bit_table(const char *name) {
    int number = syscall_names.seccomp_syscall_resolve_name_arch(ARCH_32_BIT, name);

    return number < 0 ? 0 : (uint64_t)SYSCALL_32_BIT + (uint64_t)number;
}
