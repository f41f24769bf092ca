/* SPDX-License-Identifier: MIT */
#include "perf/probe/returns.h"

#include "perf/probe/names.h"

#define NOT_CALLED "it is entered without a call, and has no return address for a probe to swap"

/* Each name has a space on both sides. Those without an obstacle are safe: they call nothing of the
 * program's, and no thread is cancelled in them. */
static const struct {
    const char *names, *obstacle;
} libc_hazards[] = {
    {" setjmp _setjmp sigsetjmp __sigsetjmp getcontext setcontext swapcontext vfork clone clone3 "
     "__clone3 ",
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
    {" malloc calloc realloc reallocarray free memalign aligned_alloc posix_memalign valloc "
     "pvalloc "
     "malloc_trim malloc_usable_size brk sbrk mmap mmap64 munmap mremap mprotect madvise mlock "
     "munlock memchr memrchr memcmp memcpy memmem memmove mempcpy memset stpcpy stpncpy strcasecmp "
     "strcasestr strcat strchr strcmp strcpy strcspn strdup strlen strncasecmp strncat strncmp "
     "strncpy strndup strnlen strpbrk strrchr strsep strspn strstr strtok strtok_r atof atoi atol "
     "atoll strtod strtof strtol strtoll strtoul strtoull getenv rand rand_r random "
     "pthread_create pthread_self pthread_getspecific pthread_setspecific pthread_mutex_init "
     "pthread_mutex_destroy pthread_mutex_lock pthread_mutex_trylock pthread_mutex_timedlock "
     "pthread_mutex_clocklock pthread_mutex_unlock pthread_rwlock_rdlock pthread_rwlock_wrlock "
     "pthread_rwlock_tryrdlock pthread_rwlock_trywrlock pthread_rwlock_timedrdlock "
     "pthread_rwlock_timedwrlock pthread_rwlock_unlock pthread_spin_lock pthread_spin_trylock "
     "pthread_spin_unlock pthread_barrier_wait pthread_cond_signal pthread_cond_broadcast sem_post "
     "sem_trywait getpid getppid gettid getuid geteuid getgid getegid getrusage uname sched_yield "
     "clock_gettime gettimeofday time access stat stat64 fstat fstat64 lstat lstat64 fstatat "
     "fstatat64 statx lseek lseek64 dup dup2 dup3 pipe pipe2 mkdir rmdir rename unlink readlink "
     "ftruncate socket bind listen shutdown getsockopt setsockopt epoll_ctl "},
};

/* False unless the name tells something. */
static bool judge_name(const char *name, KnownFunction *ret) {
    static const char *const uncalled[] = {
        "_start",          "_dl_start_user", "__restore",          "__restore_rt",
        "__start_context", "__startcontext", "__x86_return_thunk", NULL};
    char word[32];

    ret->in_any_file = true;
    if (in_list(uncalled, name) || startswith(name, "_dl_runtime_resolve") ||
        startswith(name, "_dl_runtime_profile"))
        ret->obstacle = NOT_CALLED;
    else if (startswith(name, "_Unwind_") || startswith(name, "__morestack") ||
             strstr(name, ".get_pc_thunk."))
        ret->obstacle = "it looks at its return address, and goes astray under a return probe";
    if (ret->obstacle)
        return true;

    ret->in_any_file = false;
    if (strlen(name) + 3 > sizeof(word))
        return false;
    (void)snprintf(word, sizeof(word), " %s ", name);
    FOREACH(hazard, libc_hazards, ELEMENTSOF(libc_hazards))
        if (strstr(hazard->names, word)) {
            ret->obstacle = hazard->obstacle;
            return true;
        }
    return false;
}

int return_hazards_add(ReturnHazards *hazards, const char *name, const GElf_Sym *symbol) {
    static const char *const throwing[] = {"__gxx_personality_v0", "__cxa_throw",
                                           "_Unwind_RaiseException", NULL};
    static const char *const switching[] = {"swapcontext", "makecontext", "jump_fcontext", NULL};
    KnownFunction known = {symbol->st_value};

    hazards->unwinds |= symbol_is_mangled(name);
    /* A static C program has the unwinder and setcontext() too, without using them. */
    if (symbol->st_shndx == SHN_UNDEF) {
        hazards->unwinds |= in_list(throwing, name);
        hazards->imports_switch |= in_list(switching, name) || streq(name, "setcontext");
    }
    if (!is_defined_function(symbol))
        return 0;
    hazards->defines_switch |= in_list(switching, name);
    hazards->has_main |= streq(name, "main");
    hazards->has_cancel |= streq(name, "pthread_cancel");
    /* The loader and an old libpthread are parts of the C library. */
    hazards->has_libc |=
        hazards->has_cancel || streq(name, "__libc_start_main") || streq(name, "_dl_allocate_tls");
    if (!judge_name(name, &known))
        return 0;

    KnownFunction *function = APPEND(hazards->functions, hazards->n_functions);
    if (function)
        *function = known;
    return function ? 0 : -ENOMEM;
}

void return_hazards_done(ReturnHazards *hazards) {
    free(hazards->functions);
    *hazards = (ReturnHazards){0};
}

const char *return_hazard_at(const ReturnHazards *hazards, uint64_t address) {
    bool is_libc = hazards->has_libc && !hazards->has_main, is_safe = false;

    if (hazards->is_go)
        return "Go ends a program in whose stack it finds a return probe";
    if (hazards->unwinds)
        return "the file has C++ or Rust code, and an exception or a panic that passes a return "
               "probe ends the program";
    /* The C library has such a table for its own cleanup in a cancelled thread. */
    if (hazards->has_exception_table && !hazards->has_libc)
        return "the file has code that handles exceptions, and an exception that passes a return "
               "probe ends the program";
    if (hazards->imports_switch || (hazards->defines_switch && !is_libc))
        return "the file switches stacks, and under a return probe one coroutine would return to "
               "another's caller";
    if (address == hazards->entry && hazards->entry != 0)
        return NOT_CALLED;
    FOREACH(function, hazards->functions, hazards->n_functions) {
        if (function->address != address || !(function->in_any_file || hazards->has_libc))
            continue;
        if (function->obstacle)
            return function->obstacle;
        is_safe = true;
    }
    if (!is_safe && (is_libc || hazards->has_cancel))
        return "the file has the C library's code, and this function is not among those known to "
               "be safe: a thread may be cancelled in it, or it may call the program back";
    return NULL;
}
