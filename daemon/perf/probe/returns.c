/* SPDX-License-Identifier: MIT */
#include "perf/probe/returns.h"

#include "perf/probe/names.h"

/* Each name has a space on both sides. */
static const struct {
    const char *names, *obstacle;
} libc_hazards[] = {
    {" setjmp _setjmp sigsetjmp __sigsetjmp getcontext setcontext swapcontext vfork clone ",
     "it returns twice or on another stack, which a return probe turns into a crash"},
    {" dlopen dlmopen dlsym dlvsym dl_iterate_phdr backtrace mcount _mcount __fentry__ ",
     "it looks at its return address, and gives wrong answers under a return probe"},
    {" qsort qsort_r bsearch lfind lsearch tsearch tfind tdelete twalk twalk_r tdestroy ftw ftw64 "
     "nftw nftw64 scandir scandir64 glob glob64 pthread_once call_once pthread_exit thrd_exit exit "
     "__libc_start_main ",
     "it calls the program back, and an exception that passes a return probe ends the program"},
    {" accept accept4 aio_suspend clock_nanosleep close connect creat creat64 epoll_pwait "
     "epoll_pwait2 epoll_wait fallocate fallocate64 fcntl fcntl64 fdatasync fsync getrandom lockf "
     "lockf64 mq_receive mq_send mq_timedreceive mq_timedsend msgrcv msgsnd msync nanosleep open "
     "open64 openat openat64 pause poll ppoll pread pread64 preadv preadv2 preadv64 pselect "
     "pthread_clockjoin_np pthread_cond_clockwait pthread_cond_timedwait pthread_cond_wait "
     "pthread_join pthread_testcancel pthread_timedjoin_np pwrite pwrite64 pwritev pwritev2 "
     "pwritev64 read readv recv recvfrom recvmmsg recvmsg select sem_clockwait sem_timedwait "
     "sem_wait send sendmmsg sendmsg sendto sigsuspend sigtimedwait sigwait sigwaitinfo sleep "
     "system tcdrain usleep wait wait3 wait4 waitid waitpid write writev ",
     "a thread that is cancelled in it would skip its destructors under a return probe; its system "
     "call can be timed instead"},
};

static const char *find_libc_hazard(const char *name) {
    char word[32];

    if (strlen(name) + 3 > sizeof(word))
        return NULL;
    (void)snprintf(word, sizeof(word), " %s ", name);
    FOREACH(hazard, libc_hazards, ELEMENTSOF(libc_hazards))
        if (strstr(hazard->names, word))
            return hazard->obstacle;
    return NULL;
}

int return_hazards_add(ReturnHazards *hazards, const char *name, const GElf_Sym *symbol) {
    static const char *const throwing[] = {"__gxx_personality_v0", "__cxa_throw",
                                           "_Unwind_RaiseException", NULL};
    static const char *const switching[] = {"swapcontext", "setcontext", NULL};

    hazards->unwinds |= symbol_is_mangled(name);
    /* A static C program has these too, without using them. */
    if (symbol->st_shndx == SHN_UNDEF) {
        hazards->unwinds |= in_list(throwing, name);
        hazards->switches_stacks |= in_list(switching, name);
    }
    if (!is_defined_function(symbol))
        return 0;
    hazards->is_libc |= streq(name, "__libc_start_main") || streq(name, "pthread_cancel");

    const char *obstacle = find_libc_hazard(name);
    HazardousFunction *function =
        obstacle ? APPEND(hazards->functions, hazards->n_functions) : NULL;
    if (function)
        *function = (HazardousFunction){symbol->st_value, obstacle};
    return obstacle && !function ? -ENOMEM : 0;
}

void return_hazards_done(ReturnHazards *hazards) {
    free(hazards->functions);
    *hazards = (ReturnHazards){0};
}

const char *return_hazard_at(const ReturnHazards *hazards, uint64_t address) {
    if (hazards->is_go)
        return "Go ends a program in whose stack it finds a return probe";
    if (hazards->unwinds)
        return "the file has C++ or Rust code, and an exception or a panic that passes a return "
               "probe ends the program";
    if (hazards->switches_stacks)
        return "the file switches stacks, and under a return probe one coroutine would return to "
               "another's caller";
    FOREACH(function, hazards->functions, hazards->is_libc ? hazards->n_functions : 0)
        if (function->address == address)
            return function->obstacle;
    return NULL;
}
