/* SPDX-License-Identifier: MIT */
#include "perf/probe/arguments.h"

#include "base/text.h"

#define OPERAND_MAX 64
#define UNKNOWN_FORM "the compiler has put it where neither a register nor one displacement leads"

/* A register's index is its place among the 64-bit words of the kernel's pt_regs. */
enum {
    X86_R15,
    X86_R14,
    X86_R13,
    X86_R12,
    X86_BP,
    X86_BX,
    X86_R11,
    X86_R10,
    X86_R9,
    X86_R8,
    X86_AX,
    X86_CX,
    X86_DX,
    X86_SI,
    X86_DI,
    X86_SP = 19,
    ARM64_SP = 31,
    S390_R0 = 3,
};

static ProbeArgument unknown(const char *obstacle) {
    return (ProbeArgument){.obstacle = obstacle};
}

static const char *obstacle_of(Architecture architecture) {
    if (architecture == ARCHITECTURE_32_BIT)
        return "the file is a 32-bit one";
    return architecture == ARCHITECTURE_OTHER ? "pmud does not know this architecture's registers"
                                              : NULL;
}

/* Each take_ function moves the cursor only if it succeeds. */
static bool take(const char **cursor, const char *prefix) {
    const char *rest = startswith(*cursor, prefix);

    if (rest)
        *cursor = rest;
    return rest;
}

static bool take_number(const char **cursor, int64_t *ret) {
    bool negative = **cursor == '-';
    char *end;

    if (!isdigit((unsigned char)(*cursor)[negative]))
        return false;
    errno = 0;
    uint64_t magnitude = strtoull(*cursor + negative, &end, 0);
    if (errno != 0)
        return false;
    *ret = (int64_t)(negative ? -magnitude : magnitude);
    *cursor = end;
    return true;
}

/* The number in a register's name, or -1. */
static int take_numbered(const char **cursor, const char *prefix, int least, int most) {
    const char *rest = *cursor;
    int64_t number;

    if (!take(&rest, prefix) || !take_number(&rest, &number) || number < least || number > most)
        return -1;
    *cursor = rest;
    return (int)number;
}

static int take_x86_register(const char **cursor, bool whole) {
    static const char *const names[][4] = {
        [X86_AX] = {"%rax", "%eax", "%ax", "%al"},  [X86_BX] = {"%rbx", "%ebx", "%bx", "%bl"},
        [X86_CX] = {"%rcx", "%ecx", "%cx", "%cl"},  [X86_DX] = {"%rdx", "%edx", "%dx", "%dl"},
        [X86_SI] = {"%rsi", "%esi", "%sil", "%si"}, [X86_DI] = {"%rdi", "%edi", "%dil", "%di"},
        [X86_BP] = {"%rbp", "%ebp", "%bpl", "%bp"}, [X86_SP] = {"%rsp", "%esp", "%spl", "%sp"},
    };
    static const uint8_t numbered[] = {X86_R8,  X86_R9,  X86_R10, X86_R11,
                                       X86_R12, X86_R13, X86_R14, X86_R15};

    for (size_t i = 0; i < ELEMENTSOF(names); i++)
        FOREACH(name, names[i], whole ? 1 : 4)
            if (*name && take(cursor, *name))
                return (int)i;

    int number = take_numbered(cursor, "%r", 8, 15);
    if (number < 0)
        return -1;
    if (!whole && **cursor && strchr("dwb", **cursor))
        (*cursor)++;
    return numbered[number - 8];
}

/* The register's index, or -1. As the base of an address, POWER and s390x read register 0 as 0. */
static int take_register(Architecture architecture, const char **cursor, bool is_base) {
    int number;

    switch (architecture) {
    case ARCHITECTURE_X86_64:
        return take_x86_register(cursor, is_base);
    case ARCHITECTURE_ARM64:
        number = take(cursor, "sp") ? ARM64_SP : take_numbered(cursor, "x", 0, 30);
        return number >= 0 || is_base ? number : take_numbered(cursor, "w", 0, 30);
    case ARCHITECTURE_PPC64LE:
        number = take_numbered(cursor, **cursor == '%' ? "%r" : "r", is_base, 31);
        return number >= 0 ? number : take_numbered(cursor, "", is_base, 31);
    default:
        number = take_numbered(cursor, "%r", is_base, 15);
        return number < 0 ? -1 : S390_R0 + number;
    }
}

static bool parse_constant(Architecture architecture, const char *text, int64_t *ret) {
    if (architecture == ARCHITECTURE_ARM64 && (streq(text, "xzr") || streq(text, "wzr"))) {
        *ret = 0;
        return true;
    }
    if ((architecture == ARCHITECTURE_X86_64 && !take(&text, "$")) ||
        (architecture == ARCHITECTURE_PPC64LE && !take(&text, "i")))
        return false;
    if (architecture == ARCHITECTURE_ARM64)
        (void)take(&text, "#");
    return take_number(&text, ret) && !*text;
}

/* [BASE, DISPLACEMENT] on arm64, and DISPLACEMENT(BASE) elsewhere. The base's index, or -1. */
static int parse_address(Architecture architecture, const char *text, int64_t *ret_displacement) {
    bool is_arm = architecture == ARCHITECTURE_ARM64;

    *ret_displacement = 0;
    if (!is_arm)
        (void)take_number(&text, ret_displacement);

    int base = take(&text, is_arm ? "[" : "(") ? take_register(architecture, &text, true) : -1;
    if (is_arm && take(&text, ",")) {
        text += strspn(text, " #");
        if (!take_number(&text, ret_displacement))
            return -1;
    }
    return streq(text, is_arm ? "]" : ")") ? base : -1;
}

static int64_t cut_to_size(int64_t value, unsigned size, bool is_signed) {
    uint64_t sign = UINT64_C(1) << (8 * size - 1), low = (uint64_t)value & (sign | (sign - 1));

    return (int64_t)(is_signed ? (low ^ sign) - sign : low);
}

/* SIZE@OPERAND, where a negative size stands for a signed number. Assembly may give no size. */
static ProbeArgument parse_argument(Architecture architecture, const char *text) {
    int64_t size = 8;

    if (strstr(text, "f@"))
        return unknown("it is a floating-point number");
    if (strchr(text, '@') && !(take_number(&text, &size) && take(&text, "@")))
        return unknown(UNKNOWN_FORM);
    if (size < -8 || size > 8 || __builtin_popcount((unsigned)llabs(size)) != 1)
        return unknown("it is not a number of 1, 2, 4 or 8 bytes");

    ProbeArgument argument = {ARGUMENT_CONSTANT, (uint8_t)llabs(size), size < 0};
    if (parse_constant(architecture, text, &argument.value)) {
        argument.value = cut_to_size(argument.value, argument.size, argument.is_signed);
        return argument;
    }

    int index = parse_address(architecture, text, &argument.value);
    argument.kind = index >= 0 ? ARGUMENT_MEMORY : ARGUMENT_REGISTER;
    if (index < 0) {
        argument.value = 0;
        index = take_register(architecture, &text, false);
        if (index < 0 || *text)
            return unknown(UNKNOWN_FORM);
    }
    argument.register_offset = (uint16_t)(8 * index);
    return argument;
}

/* A space ends an argument, unless it is within brackets or follows a comma. */
static size_t argument_length(const char *text) {
    bool in_brackets = false;
    size_t n = 0;

    for (; text[n] && (text[n] != ' ' || in_brackets || text[n - 1] == ','); n++)
        if (strchr("[]()", text[n]))
            in_brackets = text[n] == '[' || text[n] == '(';
    return n;
}

size_t usdt_arguments(Architecture architecture, const char *text,
                      ProbeArgument ret[static PROBE_ARGUMENTS_MAX]) {
    const char *obstacle = obstacle_of(architecture);
    size_t n = 0;

    for (text += strspn(text, " "); *text && n < PROBE_ARGUMENTS_MAX; text += strspn(text, " ")) {
        size_t length = argument_length(text);
        char one[OPERAND_MAX] = "";

        if (length < sizeof(one))
            memcpy(one, text, length);
        ret[n++] = obstacle ? unknown(obstacle) : parse_argument(architecture, one);
        text += length;
    }
    return n;
}

static ProbeArgument in_register(uint8_t index) {
    return (ProbeArgument){ARGUMENT_REGISTER, 8, true, (uint16_t)(8 * index)};
}

size_t function_arguments(Architecture architecture, Convention convention,
                          ProbeArgument ret[static PROBE_ARGUMENTS_MAX],
                          ProbeArgument *ret_result) {
    static const struct {
        uint8_t result, n, arguments[PROBE_ARGUMENTS_MAX];
    } registers[][CONVENTION_GO + 1] = {
        [ARCHITECTURE_X86_64] = {{X86_AX, 6, {X86_DI, X86_SI, X86_DX, X86_CX, X86_R8, X86_R9}},
                                 {X86_AX,
                                  9,
                                  {X86_AX, X86_BX, X86_CX, X86_DI, X86_SI, X86_R8, X86_R9, X86_R10,
                                   X86_R11}}},
        [ARCHITECTURE_ARM64] = {{0, 8, {0, 1, 2, 3, 4, 5, 6, 7}},
                                {0, 12, {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11}}},
        [ARCHITECTURE_PPC64LE] = {{3, 8, {3, 4, 5, 6, 7, 8, 9, 10}},
                                  {3, 12, {3, 4, 5, 6, 7, 8, 9, 10, 14, 15, 16, 17}}},
        [ARCHITECTURE_S390X] =
            {{S390_R0 + 2, 5, {S390_R0 + 2, S390_R0 + 3, S390_R0 + 4, S390_R0 + 5, S390_R0 + 6}}},
    };
    const char *obstacle = obstacle_of(architecture);

    if (!obstacle && convention == CONVENTION_CHANGED)
        obstacle = "the compiler has made a clone of the function with other arguments";
    if (!obstacle &&
        (convention == CONVENTION_GO_STACK || registers[architecture][convention].n == 0))
        obstacle = "Go may pass it on the stack: in assembly, before Go 1.18, and on s390x";

    size_t n = obstacle ? PROBE_ARGUMENTS_MAX : registers[architecture][convention].n;
    for (size_t i = 0; i < n; i++)
        ret[i] = obstacle ? unknown(obstacle)
                          : in_register(registers[architecture][convention].arguments[i]);
    *ret_result =
        obstacle ? unknown(obstacle) : in_register(registers[architecture][convention].result);
    return n;
}
