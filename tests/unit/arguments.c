/* SPDX-License-Identifier: MIT */
#include "perf/probe/arguments.h"

#include "base/text.h"
#include "unit.h"

#ifdef __x86_64__
#include <sys/user.h>
#endif

/* Each as SIZE, then =CONSTANT, rOFFSET or rOFFSET+DISPLACEMENT; or as ?. */
static void assert_arguments(const ProbeArgument *arguments, size_t n, const char *expected) {
    AUTO_BUFFER Buffer text = {0};

    FOREACH(argument, arguments, n) {
        buffer_puts(&text, argument == arguments ? "" : " ");
        assert_int_equal(argument->kind == ARGUMENT_UNKNOWN, argument->obstacle != NULL);
        if (argument->obstacle) {
            buffer_putc(&text, '?');
            continue;
        }
        buffer_printf(&text, "%s%d", argument->is_signed ? "-" : "", argument->size);
        if (argument->kind == ARGUMENT_CONSTANT)
            buffer_printf(&text, "=%jd", (intmax_t)argument->value);
        else
            buffer_printf(&text, "r%d", argument->register_offset);
        if (argument->kind == ARGUMENT_MEMORY)
            buffer_printf(&text, "%+jd", (intmax_t)argument->value);
    }
    assert_string_equal(buffer_text(&text), expected);
}

static void assert_note(Architecture architecture, const char *note, const char *expected) {
    ProbeArgument arguments[PROBE_ARGUMENTS_MAX];

    assert_arguments(arguments, usdt_arguments(architecture, note, arguments), expected);
}

TEST(usdt_arguments_of_x86_64) {
    assert_note(ARCHITECTURE_X86_64, "-4@%edi 8@%rax 1@%sil 2@%si -2@%r10w 8@%r15 %rbx",
                "-4r112 8r80 1r104 2r104 -2r56 8r0 8r40");
    assert_note(ARCHITECTURE_X86_64, "-4@-20(%rbp) 8@(%rsp) 8@0x10(%r8)",
                "-4r32-20 8r152+0 8r72+16");
    assert_note(ARCHITECTURE_X86_64, "-4@$-5 1@$-1 -1@$255 8@$18446744073709551615",
                "-4=-5 1=255 -1=-1 8=-1");
    assert_note(ARCHITECTURE_X86_64,
                "4@n(%rip) 8@8(%rax,%rbx,4) 1@%ah 8f@%rax 16@%rax 8@(%eax) 8@%fs:8 8@16 8@%rdx",
                "? ? ? ? ? ? ? ? 8r96");
}

TEST(usdt_arguments_of_arm64) {
    assert_note(ARCHITECTURE_ARM64, "-4@x0 4@w30 8@sp 8@[sp, 16] -1@[x3] 8@[x29, #-8] -4@5 8@xzr",
                "-4r0 4r240 8r248 8r248+16 -1r24+0 8r232-8 -4=5 8=0");
    assert_note(ARCHITECTURE_ARM64, "8@[x0, x1, lsl 3] 4@[x0, #:lo12:n] 8@x31 8@[x1, 8]! 8@x2",
                "? ? ? ? 8r16");
}

TEST(usdt_arguments_of_ppc64le) {
    assert_note(ARCHITECTURE_PPC64LE, "-4@9 8@%r31 8@r0 8@-16(31) -4@i5 -8@i-1",
                "-4r72 8r248 8r0 8r248-16 -4=5 -8=-1");
    assert_note(ARCHITECTURE_PPC64LE, "8@9,10 8@8(0) 8@32 4@n@toc@l(9) 8@3", "? ? ? ? 8r24");
}

TEST(usdt_arguments_of_s390x) {
    assert_note(ARCHITECTURE_S390X, "-4@%r2 8@160(%r15) -4@-7 8@%r0", "-4r40 8r144+160 -4=-7 8r24");
    assert_note(ARCHITECTURE_S390X, "8@0(%r1,%r2) 8@%f0 8@8(%r0) 8@%r16 8@%r3", "? ? ? ? 8r48");
}

TEST(usdt_arguments_have_limits) {
    assert_note(ARCHITECTURE_X86_64, "", "");
    assert_note(ARCHITECTURE_32_BIT, "-4@%eax 4@$1", "? ?");
    assert_note(ARCHITECTURE_OTHER, "8@a0", "?");
    assert_note(ARCHITECTURE_S390X, "1 2 3 4 5 6 7 8 9 10 11 12 13",
                "8=1 8=2 8=3 8=4 8=5 8=6 8=7 8=8 8=9 8=10 8=11 8=12");
    assert_note(ARCHITECTURE_S390X, "8@18446744073709551616 0@1", "? ?");
}

static void assert_function(Architecture architecture, Convention convention, const char *result,
                            const char *expected) {
    ProbeArgument arguments[PROBE_ARGUMENTS_MAX], returned;

    assert_arguments(arguments, function_arguments(architecture, convention, arguments, &returned),
                     expected);
    assert_arguments(&returned, 1, result);
}

TEST(functions_follow_their_calling_convention) {
    const char *none = "? ? ? ? ? ? ? ? ? ? ? ?";

    assert_function(ARCHITECTURE_X86_64, CONVENTION_C, "-8r80",
                    "-8r112 -8r104 -8r96 -8r88 -8r72 -8r64");
    assert_function(ARCHITECTURE_X86_64, CONVENTION_GO, "-8r80",
                    "-8r80 -8r40 -8r88 -8r112 -8r104 -8r72 -8r64 -8r56 -8r48");
    assert_function(ARCHITECTURE_ARM64, CONVENTION_C, "-8r0",
                    "-8r0 -8r8 -8r16 -8r24 -8r32 -8r40 -8r48 -8r56");
    assert_function(ARCHITECTURE_PPC64LE, CONVENTION_GO, "-8r24",
                    "-8r24 -8r32 -8r40 -8r48 -8r56 -8r64 -8r72 -8r80 -8r112 -8r120 -8r128 -8r136");
    assert_function(ARCHITECTURE_S390X, CONVENTION_C, "-8r40", "-8r40 -8r48 -8r56 -8r64 -8r72");
    assert_function(ARCHITECTURE_S390X, CONVENTION_GO, "?", none);
    assert_function(ARCHITECTURE_X86_64, CONVENTION_GO_STACK, "?", none);
    assert_function(ARCHITECTURE_X86_64, CONVENTION_CHANGED, "?", none);
    assert_function(ARCHITECTURE_32_BIT, CONVENTION_C, "?", none);
}

#ifdef __x86_64__
TEST(x86_64_registers_are_where_the_system_has_them) {
#define CHECK(name)                                                    \
    (void)usdt_arguments(ARCHITECTURE_X86_64, "8@%" #name, arguments); \
    assert_int_equal(arguments->register_offset, offsetof(struct user_regs_struct, name))
    ProbeArgument arguments[PROBE_ARGUMENTS_MAX];

    CHECK(rax);
    CHECK(rbx);
    CHECK(rcx);
    CHECK(rdx);
    CHECK(rsi);
    CHECK(rdi);
    CHECK(rbp);
    CHECK(rsp);
    CHECK(r8);
    CHECK(r9);
    CHECK(r10);
    CHECK(r11);
    CHECK(r12);
    CHECK(r13);
    CHECK(r14);
    CHECK(r15);
}
#endif
