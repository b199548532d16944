/* SPDX-License-Identifier: MIT */
/* Makes the plugin's allocations and system calls fail. The linker puts these functions between
 * the shipped objects and the libraries, in a copy of perfjoule.so that is built for tests.
 *
 * FAULT_AT is the number of the first call to fail, and FAULT_SPAN how many do from there on; with
 * FAULT_PERIOD that is repeated. Only calls of the functions in FAULT_ONLY count, if it is set, and
 * only while the file FAULT_WHILE exists. At exit it prints how many calls there were, and
 * how many descriptors are open. */
#include "base/text.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <regex.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define ONCE (1L << 40)

static long n_calls, n_failed;

int __real_access(const char *a, int b);

static long setting(const char *name, long fallback)
{
    const char *text = getenv(name);

    return text ? strtol(text, NULL, 10) : fallback;
}

static bool exists(const char *path)
{
    int before = errno;
    bool found = __real_access(path, F_OK) == 0;

    errno = before;
    return found;
}

static bool should_fail(const char *function, int err)
{
    const char *only = getenv("FAULT_ONLY"), *flag = getenv("FAULT_WHILE");
    long first = setting("FAULT_AT", 0), period = setting("FAULT_PERIOD", ONCE);

    if ((only && !pj_list_has(only, function)) || (flag && !exists(flag)))
        return false;

    long call = __atomic_add_fetch(&n_calls, 1, __ATOMIC_RELAXED);
    if (first == 0 || call < first || (call - first) % period >= setting("FAULT_SPAN", 1))
        return false;

    __atomic_add_fetch(&n_failed, 1, __ATOMIC_RELAXED);
    if (period == ONCE)
        fprintf(stderr, "failing %s\n", function);
    errno = err;
    return true;
}

/* clang-format off */
#define FAILS(type, function, err, failure, parameters, arguments)                                 \
    type __real_##function parameters;                                                             \
    type __wrap_##function parameters;                                                             \
    type __wrap_##function parameters                                                              \
    {                                                                                              \
        return should_fail(#function, err) ? (failure) : __real_##function arguments;              \
    }

FAILS(void *, malloc, ENOMEM, NULL, (size_t a), (a))
FAILS(void *, calloc, ENOMEM, NULL, (size_t a, size_t b), (a, b))
FAILS(void *, reallocarray, ENOMEM, NULL, (void *a, size_t b, size_t c), (a, b, c))
FAILS(char *, strdup, ENOMEM, NULL, (const char *a), (a))
FAILS(char *, strndup, ENOMEM, NULL, (const char *a, size_t b), (a, b))
FAILS(int, vasprintf, ENOMEM, -1, (char **a, const char *b, va_list c), (a, b, c))
FAILS(void *, tsearch, ENOMEM, NULL, (const void *a, void **b, void *c), (a, b, c))
FAILS(int, argz_append, ENOMEM, ENOMEM, (char **a, size_t *b, const char *c, size_t d), (a, b, c, d))
FAILS(int, envz_add, ENOMEM, ENOMEM, (char **a, size_t *b, const char *c, const char *d), (a, b, c, d))
FAILS(void *, curl_easy_init, ENOMEM, NULL, (void), ())
FAILS(void *, curl_multi_init, ENOMEM, NULL, (void), ())
FAILS(void *, curl_slist_append, ENOMEM, NULL, (void *a, const char *b), (a, b))
FAILS(int, curl_global_init, ENOMEM, 27, (long a), (a))
FAILS(int, curl_multi_add_handle, ENOMEM, 3, (void *a, void *b), (a, b))
FAILS(int, curl_multi_perform, ENOMEM, 3, (void *a, int *b), (a, b))
FAILS(int, curl_multi_poll, ENOMEM, 3, (void *a, void *b, unsigned c, int d, int *e), (a, b, c, d, e))
FAILS(int, argz_add, ENOMEM, ENOMEM, (char **a, size_t *b, const char *c), (a, b, c))
FAILS(size_t, json_dumpb, ENOMEM, 0, (const void *a, char *b, size_t c, size_t d), (a, b, c, d))
FAILS(int, sqlite3_open_v2, EMFILE, 14, (const char *a, void *b, int c, void *d), (a, b, c, d))
FAILS(int, sqlite3_prepare_v2, ENOMEM, 7, (void *a, void *b, int c, void *d, void *e), (a, b, c, d, e))
FAILS(int, sqlite3_deserialize, ENOMEM, 7, (void *a, void *b, void *c, long long d, long long e, unsigned f), (a, b, c, d, e, f))
FAILS(int, sqlite3_exec, EIO, 10, (void *a, void *b, void *c, void *d, void *e), (a, b, c, d, e))
FAILS(int, sqlite3_step, EIO, 10, (void *a), (a))
FAILS(ssize_t, getrandom, EINTR, -1, (void *a, size_t b, unsigned c), (a, b, c))
FAILS(void *, dlopen, ENOMEM, NULL, (const char *a, int b), (a, b))
FAILS(void *, newlocale, ENOMEM, NULL, (int a, const char *b, void *c), (a, b, c))
FAILS(int, regcomp, ENOMEM, REG_ESPACE, (void *a, const char *b, int c), (a, b, c))
FAILS(int, pthread_create, EAGAIN, EAGAIN, (void *a, void *b, void *c, void *d), (a, b, c, d))

FAILS(int, open, EMFILE, -1, (const char *a, int b, int c), (a, b, c))
FAILS(int, openat, EMFILE, -1, (int a, const char *b, int c, int d), (a, b, c, d))
FAILS(FILE *, fopen, EMFILE, NULL, (const char *a, const char *b), (a, b))
FAILS(char *, fgets, ENOMEM, NULL, (char *a, int b, FILE *c), (a, b, c))
FAILS(ssize_t, __getdelim, ENOMEM, -1, (char **a, size_t *b, int c, FILE *d), (a, b, c, d))
FAILS(ssize_t, getline, ENOMEM, -1, (char **a, size_t *b, FILE *c), (a, b, c))
FAILS(DIR *, opendir, EMFILE, NULL, (const char *a), (a))
FAILS(DIR *, fdopendir, ENOMEM, NULL, (int a), (a))
FAILS(void *, readdir, ENOMEM, NULL, (DIR *a), (a))
FAILS(ssize_t, read, ENOMEM, -1, (int a, void *b, size_t c), (a, b, c))
FAILS(ssize_t, write, ENOSPC, -1, (int a, const void *b, size_t c), (a, b, c))
FAILS(ssize_t, pread, EIO, -1, (int a, void *b, size_t c, off_t d), (a, b, c, d))
FAILS(int, ftruncate, EIO, -1, (int a, off_t b), (a, b))
FAILS(int, flock, ENOLCK, -1, (int a, int b), (a, b))
FAILS(int, fsync, EIO, -1, (int a), (a))
FAILS(int, rename, EIO, -1, (const char *a, const char *b), (a, b))
FAILS(int, unlink, EIO, -1, (const char *a), (a))
FAILS(int, renameat, EIO, -1, (int a, const char *b, int c, const char *d), (a, b, c, d))
FAILS(int, unlinkat, EIO, -1, (int a, const char *b, int c), (a, b, c))
FAILS(int, mkdir, ENOSPC, -1, (const char *a, int b), (a, b))
FAILS(int, mkdirat, ENOSPC, -1, (int a, const char *b, int c), (a, b, c))
FAILS(int, fchmod, EIO, -1, (int a, int b), (a, b))
FAILS(int, access, ENOMEM, -1, (const char *a, int b), (a, b))
FAILS(char *, realpath, ENOMEM, NULL, (const char *a, char *b), (a, b))
FAILS(ssize_t, readlink, ENOMEM, -1, (const char *a, char *b, size_t c), (a, b, c))
FAILS(int, stat, ENOMEM, -1, (const char *a, void *b), (a, b))
FAILS(int, lstat, ENOMEM, -1, (const char *a, void *b), (a, b))
FAILS(int, fstat, ENOMEM, -1, (int a, void *b), (a, b))
FAILS(int, statfs, ENOMEM, -1, (const char *a, void *b), (a, b))

FAILS(long, syscall, EMFILE, -1, (long a, long b, long c, long d, long e, long f), (a, b, c, d, e, f))
FAILS(int, fcntl, ENOMEM, -1, (int a, int b, long c), (a, b, c))
FAILS(int, ioctl, ENOMEM, -1, (int a, unsigned long b, long c), (a, b, c))
FAILS(void *, mmap, EPERM, MAP_FAILED, (void *a, size_t b, int c, int d, int e, off_t f), (a, b, c, d, e, f))
FAILS(int, getrlimit, EPERM, -1, (int a, void *b), (a, b))
FAILS(int, setrlimit, EPERM, -1, (int a, const void *b), (a, b))
FAILS(int, nanosleep, EINTR, -1, (const void *a, void *b), (a, b))

FAILS(int, inotify_init1, EMFILE, -1, (int a), (a))
FAILS(int, inotify_add_watch, ENOSPC, -1, (int a, const char *b, unsigned c), (a, b, c))
FAILS(int, inotify_rm_watch, EINVAL, -1, (int a, int b), (a, b))
FAILS(int, epoll_create1, EMFILE, -1, (int a), (a))
FAILS(int, epoll_ctl, ENOMEM, -1, (int a, int b, int c, void *d), (a, b, c, d))
FAILS(int, epoll_wait, EINTR, -1, (int a, void *b, int c, int d), (a, b, c, d))
FAILS(int, poll, EINTR, -1, (void *a, unsigned long b, int c), (a, b, c))
FAILS(int, timerfd_create, EMFILE, -1, (int a, int b), (a, b))
FAILS(int, timerfd_settime, EINVAL, -1, (int a, int b, const void *c, void *d), (a, b, c, d))
FAILS(int, eventfd, EMFILE, -1, (unsigned a, int b), (a, b))
FAILS(int, eventfd_read, EAGAIN, -1, (int a, void *b), (a, b))
FAILS(int, socket, EMFILE, -1, (int a, int b, int c), (a, b, c))
FAILS(int, bind, EPERM, -1, (int a, const void *b, unsigned c), (a, b, c))
FAILS(int, listen, EADDRINUSE, -1, (int a, int b), (a, b))
FAILS(int, setsockopt, ENOMEM, -1, (int a, int b, int c, const void *d, unsigned e), (a, b, c, d, e))
FAILS(int, accept4, EMFILE, -1, (int a, void *b, void *c, int d), (a, b, c, d))
FAILS(void *, MHD_create_response_from_buffer, ENOMEM, NULL, (size_t a, void *b, int c), (a, b, c))
FAILS(void *, MHD_create_response_from_callback, ENOMEM, NULL, (long a, long b, void *c, void *d, void *e), (a, b, c, d, e))
FAILS(int, MHD_add_response_header, ENOMEM, 0, (void *a, const char *b, const char *c), (a, b, c))
FAILS(int, MHD_queue_response, ENOMEM, 0, (void *a, unsigned b, void *c), (a, b, c))
FAILS(ssize_t, recv, ENOBUFS, -1, (int a, void *b, size_t c, int d), (a, b, c, d))

FAILS(void *, json_object, ENOMEM, NULL, (void), ())
FAILS(void *, json_array, ENOMEM, NULL, (void), ())
FAILS(void *, json_integer, ENOMEM, NULL, (long long a), (a))
FAILS(void *, json_deep_copy, ENOMEM, NULL, (const void *a), (a))
FAILS(int, json_dump_callback, ENOMEM, -1, (const void *a, void *b, void *c, size_t d), (a, b, c, d))
FAILS(void *, json_real, ENOMEM, NULL, (double a), (a))
FAILS(void *, json_string, ENOMEM, NULL, (const char *a), (a))
FAILS(void *, json_loads, ENOMEM, NULL, (const char *a, size_t b, void *c), (a, b, c))
FAILS(char *, json_dumps, ENOMEM, NULL, (const void *a, size_t b), (a, b))

FAILS(int, cgroup_init, ENOMEM, 1, (void), ())
FAILS(int, cgroup_get_subsys_mount_point, ENOMEM, 1, (const char *a, char **b), (a, b))

FAILS(int, bpf_object__open_skeleton, ENOMEM, -ENOMEM, (void *a, void *b), (a, b))
FAILS(int, bpf_object__load_skeleton, ENOMEM, -ENOMEM, (void *a), (a))
FAILS(int, bpf_object__attach_skeleton, ENOMEM, -ENOMEM, (void *a), (a))
FAILS(void *, ring_buffer__new, ENOMEM, NULL, (int a, void *b, void *c, void *d), (a, b, c, d))
FAILS(int, bpf_map_update_elem, ENOMEM, -ENOMEM, (int a, void *b, void *c, long d), (a, b, c, d))
FAILS(int, bpf_map_delete_elem, ENOMEM, -ENOMEM, (int a, void *b), (a, b))
FAILS(int, bpf_prog_test_run_opts, ENOMEM, -ENOMEM, (int a, void *b), (a, b))
FAILS(int, bpf_map_lookup_and_delete_batch, ENOMEM, -ENOMEM, (int a, void *b, void *c, void *d, void *e, void *f, void *g), (a, b, c, d, e, f, g))
/* clang-format on */

__attribute__((destructor)) static void report(void)
{
    int n_open = 0;

    for (int fd = 0; fd < 2 * FD_SETSIZE; fd++)
        n_open += __real_fcntl(fd, F_GETFD, 0) >= 0;
    fprintf(stderr, "injected %ld faults in %ld calls; %d descriptors\n", n_failed, n_calls,
            n_open);
}
