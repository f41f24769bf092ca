/* SPDX-License-Identifier: MIT */
#include "collectors/trace/point.h"

#include <sys/utsname.h>

#include "config/spelling.h"
#include "perf/event/tracefs.h"

/* Places in the kernel's struct pt_regs: of a system call's number and of the stack pointer; and
 * what a return adds to the latter. */
#if defined(__x86_64__)
#define REGISTERS ((Registers){120, 4, 152, 8})
#elif defined(__aarch64__)
#define REGISTERS ((Registers){280, 4, 248})
#elif defined(__powerpc64__)
#define REGISTERS ((Registers){0, 8, 8})
#elif defined(__s390x__)
#define REGISTERS ((Registers){162, 2, 144})
#else
#define REGISTERS ((Registers){0})
#endif

typedef struct Registers {
    uint32_t syscall, syscall_size, stack_pointer, popped;
} Registers;

bool kernel_precedes(unsigned major, unsigned minor) {
    struct utsname names;
    char *end;

    if (uname(&names) < 0)
        return false;
    unsigned long own = strtoul(names.release, &end, 10);
    return own != major ? own < major : strtoul(end + (*end == '.'), NULL, 10) < minor;
}

/* On x86 any program can use the 32-bit table, so only TS_COMPAT in its thread_info tells.
 * Elsewhere the processor's mode does. */
CompatFlag find_compat_flag(void) {
#if defined(__x86_64__)
    return (CompatFlag){true, kernel_precedes(5, 11) ? 8 : 16, 0x2};
#elif defined(__aarch64__)
    return (CompatFlag){false, 264, 0x10};
#elif defined(__s390x__)
    return (CompatFlag){false, 8, 0x1, 0x1};
#else
    return (CompatFlag){0};
#endif
}

void point_finder_done(PointFinder *finder) {
    closep(&finder->tracefs);
}

static Failure *open_tracefs(PointFinder *finder) {
    Failure *failure = NULL;

    if (finder->tracefs < 0)
        finder->tracefs = tracefs_open(finder->discovery->config->sysfs, &failure);
    return failure;
}

static Failure *find_tracepoint(PointFinder *finder, Point *point) {
    Failure *failure = open_tracefs(finder);
    if (failure)
        return failure;

    int r = tracefs_format(finder->tracefs, point->name, &point->format);
    if (r == -ENOENT || r == -ENOTDIR) {
        AUTO_FAILURE Failure *lack = explain_no_tracepoint(finder->tracefs, point->name);

        return failure_new(lack->reason, lack->error, lack->remedy, "%s: %s", point->name,
                           lack->cause);
    }
    return r < 0 ? failure_from_errno(r, "the format of %s", point->name) : NULL;
}

static Failure *find_probe(PointFinder *finder, const EventSpec *spec, Point *point) {
    Failure *failure = probe_locate(finder->discovery, &spec->probe, &point->own_places);

    point->kind = POINT_PROBE;
    point->places = &point->own_places;
    if (failure && point->own_places.is_idle)
        failure_unref(TAKE_PTR(failure));
    return failure;
}

Failure *point_find(PointFinder *finder, const EventSpec *spec, Point *point) {
    if (set_text(&point->name, spec->text) < 0)
        return failure_from_errno(-ENOMEM, "%s", spec->text);
    if (spec->form == FORM_PROBE)
        return find_probe(finder, spec, point);
    if (REGISTERS.syscall_size == 0 ||
        !in_list((const char *const[]){"raw_syscalls:sys_enter", "raw_syscalls:sys_exit", NULL},
                 point->name))
        return find_tracepoint(finder, point);

    point->kind = POINT_ANY_SYSCALL;
    if (load_syscall_names() < 0)
        return failure_new(REASON_NOT_FOUND, 0, "install libseccomp (libseccomp2)",
                           "libseccomp.so.2, which names the system calls, cannot be loaded");
    return NULL;
}

/* The tracepoints are named after the kernel's functions, which is not always the call's name. */
Failure *point_find_syscall(PointFinder *finder, const EventSpec *spec, Point *entry, Point *exit) {
    static const char *const spellings[][2] = {{"", ""}, {"new", ""}, {"", "64"}};
    const char *name = strchr(spec->base, ':') + 1;
    AUTO_STRINGS Strings all = {0};
    Spelling spelling = {.word = name};

    Failure *failure = open_tracefs(finder);
    if (failure)
        return failure;
    int r = tracefs_match(finder->tracefs, "syscalls:sys_enter_*", &all);
    FOREACH(affixes, spellings, r < 0 ? 0 : ELEMENTSOF(spellings)) {
        free(entry->name);
        free(exit->name);
        entry->name = format_text("syscalls:sys_enter_%s%s%s", (*affixes)[0], name, (*affixes)[1]);
        exit->name = format_text("syscalls:sys_exit_%s%s%s", (*affixes)[0], name, (*affixes)[1]);
        if (!entry->name || !exit->name)
            return failure_from_errno(-ENOMEM, "%s", spec->text);
        if (strings_contain(&all, entry->name))
            return (failure = find_tracepoint(finder, entry)) ? failure
                                                              : find_tracepoint(finder, exit);
    }
    if (r < 0)
        return failure_from_errno(r, "listing tracefs");
    FOREACH(known, all.items, all.n)
        spelling_offer(&spelling, *known + strlen("syscalls:sys_enter_"));
    return failure_new(REASON_NOT_FOUND, 0, "see: pmud list 'syscalls:sys_enter_*'",
                       "this kernel has no tracepoints for a system call %s%s", name,
                       spelling_hint(&spelling));
}

Failure *point_find_return(const Point *entry, Point *point) {
    point->kind = POINT_RETURN;
    point->places = entry->places;
    if (set_text(&point->name, entry->name) < 0)
        return failure_from_errno(-ENOMEM, "%s", entry->name);
    FOREACH(place, point->places->items, point->places->n)
        if (place->return_obstacle)
            return failure_new(REASON_UNSUPPORTED, 0,
                               "time it between two points, as POINT .. POINT, or only count it",
                               "the return of %s cannot be probed: %s", place->name,
                               place->return_obstacle);
    return NULL;
}

void point_done(Point *point) {
    free(point->name);
    record_format_done(&point->format);
    probe_places_done(&point->own_places);
}

static Operand integer_at(uint32_t offset, uint32_t size, bool is_signed) {
    return (Operand){OPERAND_CONTEXT, (uint8_t)(8 * size), is_signed,
                     .n_words = 1,    .offset = offset,    .size = size};
}

Operand point_stack_pointer(const Point *point) {
    Operand operand = integer_at(REGISTERS.stack_pointer, 8, false);

    operand.kind = REGISTERS.stack_pointer == 0 ? OPERAND_CONSTANT : OPERAND_CONTEXT;
    operand.addend = point->kind == POINT_RETURN ? 0 : REGISTERS.popped;
    return operand;
}

/* A system call's arguments are all recorded as unsigned longs, whatever they are. */
static void narrow_argument(const RecordField *field, Operand *operand) {
    static const struct {
        uint8_t bits;
        bool is_signed;
        const char *types[12];
    } known[] = {
        {32,
         true,
         {"int", "pid_t", "clockid_t", "timer_t", "mqd_t", "key_t", "key_serial_t", "__s32"}},
        {32, false, {"unsigned int", "unsigned", "u32", "__u32", "uid_t", "gid_t", "qid_t"}},
        {16, false, {"umode_t"}},
        {64, true, {"long", "off_t", "loff_t"}},
    };
    const char *type =
        startswith(field->type, "const ") ? field->type + strlen("const ") : field->type;

    FOREACH(row, known, ELEMENTSOF(known))
        if (in_list(row->types, type)) {
            operand->bits = (uint8_t)MIN(row->bits, operand->bits);
            operand->is_signed = row->is_signed;
        }
}

static Failure *describe_field(const Point *point, const RecordField *field, FoundField *ret) {
    static const OperandKind kinds[] = {[SHAPE_TEXT] = OPERAND_TEXT,
                                        [SHAPE_DYNAMIC_TEXT] = OPERAND_DYNAMIC_TEXT,
                                        [SHAPE_RELATIVE_TEXT] = OPERAND_RELATIVE_TEXT,
                                        [SHAPE_IP_ADDRESS] = OPERAND_BYTES};
    size_t size = field->shape == SHAPE_TEXT         ? field->size + 1U
                  : field->shape == SHAPE_IP_ADDRESS ? field->size
                                                     : TEXT_WORDS * sizeof(uint64_t);

    if (field->shape == SHAPE_OTHER)
        return failure_new(REASON_UNSUPPORTED, 0, "use another field",
                           "the field %s of %s is neither a number nor a text", field->name,
                           point->name);
    ret->type = (ValueType){naming_of(field), .field = field};
    ret->is_address = field->shape == SHAPE_ADDRESS;
    if (field->shape == SHAPE_INTEGER || field->shape == SHAPE_ADDRESS)
        ret->operand = integer_at(field->offset, field->size, field->is_signed);
    else
        ret->operand = (Operand){(uint8_t)kinds[field->shape],
                                 .n_words = (uint8_t)MIN((size + 7) / 8, TEXT_WORDS),
                                 .offset = field->offset, .size = field->size};
    if (field->shape == SHAPE_INTEGER && startswith(point->name, "syscalls:"))
        narrow_argument(field, &ret->operand);
    return NULL;
}

static Failure *explain_no_field(const Point *point, const char *name, const char *fields,
                                 bool has_result) {
    return failure_new(REASON_NOT_FOUND, 0, "name one of its fields",
                       "%s has no field %s; it has: %s%s", point->name, name, fields,
                       has_result ? ", and ret" : "");
}

static Failure *record_field(const Point *point, const char *name, bool has_result,
                             FoundField *ret) {
    const RecordField *field = record_format_find(&point->format, name);
    AUTO_BUFFER Buffer fields = {0};

    if (field && record_field_is_own(field))
        return describe_field(point, field, ret);
    record_format_list(&point->format, &fields);
    return explain_no_field(point, name, or_empty(buffer_text(&fields)), has_result);
}

static Failure *syscall_field(const Point *point, const char *name, FoundField *ret) {
    bool is_exit = endswith(point->name, "exit");

    if (is_exit && streq(name, "ret")) {
        *ret = (FoundField){integer_at(8, 8, true), {NAMING_RESULT}};
        return NULL;
    }
    if (!streq(name, "id"))
        return explain_no_field(point, name, "id", is_exit);
    *ret = (FoundField){{OPERAND_SYSCALL, 64, true, .n_words = 1,
                         .offset = is_exit ? REGISTERS.syscall + 1 : 0,
                         .size = REGISTERS.syscall_size},
                        {NAMING_SYSCALL}};
    return NULL;
}

static Failure *probe_field(const Point *point, const ProbePlace *place, const char *name,
                            bool has_result, FoundField *ret) {
    static const OperandKind kinds[] = {[ARGUMENT_CONSTANT] = OPERAND_CONSTANT,
                                        [ARGUMENT_REGISTER] = OPERAND_CONTEXT,
                                        [ARGUMENT_MEMORY] = OPERAND_USER_MEMORY};
    size_t n = place ? place->n_arguments : PROBE_ARGUMENTS_MAX;
    uint64_t number = 0;

    if (point->kind != POINT_RETURN &&
        (!startswith(name, "arg") || parse_u64(name + strlen("arg"), &number) < 0 || number >= n)) {
        AUTO_BUFFER Buffer fields = {0};

        for (size_t i = 0; i < n; i++)
            buffer_printf(&fields, "%sarg%zu", i > 0 ? ", " : "", i);
        return explain_no_field(point, name, n > 0 ? or_empty(buffer_text(&fields)) : "none",
                                has_result);
    }

    ProbeArgument argument = !place ? (ProbeArgument){ARGUMENT_CONSTANT, 8, true}
                             : point->kind == POINT_RETURN ? place->result
                                                           : place->arguments[number];
    if (argument.kind == ARGUMENT_UNKNOWN)
        return failure_new(REASON_UNSUPPORTED, 0, "do without this field",
                           "%s of %s cannot be read: %s", name, point->name, argument.obstacle);
    ret->operand = (Operand){(uint8_t)kinds[argument.kind],
                             (uint8_t)(8 * argument.size),
                             argument.is_signed,
                             .n_words = 1,
                             .offset = argument.register_offset,
                             .size = argument.kind == ARGUMENT_MEMORY ? argument.size : 8,
                             .addend = argument.kind == ARGUMENT_REGISTER ? 0 : argument.value};
    return NULL;
}

Failure *point_field(const Point *point, const ProbePlace *place, const FieldUse *use,
                     bool has_result, FoundField *ret) {
    Failure *failure = NULL;

    *ret = (FoundField){0};
    if (streq(use->name, "common_pid"))
        ret->operand = (Operand){OPERAND_THREAD, 64, .n_words = 1};
    else if (point->kind == POINT_TRACEPOINT)
        failure = record_field(point, use->name, has_result, ret);
    else if (point->kind == POINT_ANY_SYSCALL)
        failure = syscall_field(point, use->name, ret);
    else
        failure = probe_field(point, place, use->name, has_result, ret);

    if (!failure && use->bits != 0 && ret->operand.kind >= OPERAND_BYTES)
        return failure_new(REASON_INVALID, 0, "drop the type", "the field %s is not a number",
                           use->name);
    if (use->bits != 0) {
        ret->operand.bits = use->bits;
        ret->operand.is_signed = use->is_signed;
    }
    ret->type.is_signed = ret->operand.is_signed;
    return failure;
}
