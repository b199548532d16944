/* SPDX-License-Identifier: MIT */
#include "cli/loads.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#define MAX_BUFFER_BYTES (512 << 20) /* more than any last cache */
#define STEPS 20000                  /* well under a millisecond of each kind */
#define BURST_NS (5 * PJ_MILLISECOND)
#define MAX_TRIES 500

struct thread {
    enum pj_load kind;
    unsigned index, *n_running;
    const volatile char *buffer;
    size_t size;
    volatile uint64_t state; /* so that the compiler cannot leave the work out */
};

static uint64_t scramble(uint64_t number)
{
    return number * 6364136223846793005U + 1442695040888963407U;
}

static void compute(struct thread *thread)
{
    double x[8] = {(double)thread->state, 1, 2, 3, 4, 5, 6, 7}, sum = 0;

    for (int step = 0; step < STEPS; step++) {
        for (size_t i = 0; i < PJ_LENGTH(x); i++)
            x[i] = x[i] * 0.999 + 1.5;
    }
    for (size_t i = 0; i < PJ_LENGTH(x); i++)
        sum += x[i];
    thread->state = (uint64_t)sum;
}

static void miss_caches(struct thread *thread)
{
    uint64_t state = thread->state;

    for (int step = 0; step < STEPS; step++) {
        state = scramble(state);
        (void)thread->buffer[((state >> 32) * thread->size) >> 32];
    }
    thread->state = state;
}

static void miss_branches(struct thread *thread)
{
    uint64_t state = thread->state;

    for (int step = 0; step < STEPS; step++) {
        state = scramble(state);
        if (state >> 63)
            thread->state = state;
    }
}

static void burst(struct thread *thread)
{
    for (uint64_t end_ns = pj_now_ns() + BURST_NS; pj_now_ns() < end_ns;)
        compute(thread);
    pj_sleep_ns(BURST_NS);
}

static void *work(void *context)
{
    static void (*const kinds[PJ_N_LOADS])(struct thread *) = {[PJ_LOAD_COMPUTE] = compute,
                                                               [PJ_LOAD_MEMORY] = miss_caches,
                                                               [PJ_LOAD_BRANCHY] = miss_branches,
                                                               [PJ_LOAD_BURSTY] = burst};
    struct thread thread = *(struct thread *)context;

    for (;;) {
        unsigned n_running = __atomic_load_n(thread.n_running, __ATOMIC_RELAXED);

        if (thread.index < n_running)
            kinds[thread.kind](&thread);
        else
            syscall(SYS_futex, thread.n_running, FUTEX_WAIT, n_running, NULL, NULL, 0);
    }
    return NULL;
}

/* In the new process. Returns 0 or -errno. */
static int start_threads(const struct pj_loads *loads, enum pj_load kind, unsigned n_threads)
{
    size_t memory = (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)getpagesize();
    size_t size = kind == PJ_LOAD_MEMORY ? MIN(memory / 32, MAX_BUFFER_BYTES) : 1;
    char path[PATH_MAX];
    pthread_t id;

    prctl(PR_SET_NAME, pj_load_names[kind]);
    pj_format(path, sizeof path, "%s/%s/cgroup.procs", loads->dir, pj_load_names[kind]);

    PJ_AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    int err = fd < 0 ? -errno : pj_fd_write(fd, "0", 1);
    if (err < 0)
        return err;

    /* Both last as long as the process. */
    static struct thread *threads;
    char *buffer = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    threads = calloc(n_threads, sizeof *threads);
    if (buffer == MAP_FAILED || !threads)
        return -ENOMEM;

    memset(buffer, 1, size);
    for (unsigned i = 0; err == 0 && i < n_threads; i++) {
        threads[i] = (struct thread){kind, i, &loads->n_running[kind], buffer, size, i};
        err = -pthread_create(&id, NULL, work, &threads[i]);
    }
    return err;
}

/* Returns once the process is ready. */
static int start_process(struct pj_loads *loads, enum pj_load kind, unsigned n_threads)
{
    pid_t parent = getpid();
    int answer[2], err = -ECHILD;

    if (pipe2(answer, O_CLOEXEC) < 0)
        return -errno;

    loads->pids[kind] = fork();
    if (loads->pids[kind] == 0) {
        close(loads->lifeline);
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        err = getppid() == parent ? start_threads(loads, kind, n_threads) : -ESRCH;
        if (pj_fd_write(answer[1], (const char *)&err, sizeof err) < 0 || err < 0)
            _exit(1);
        for (;;)
            pause();
    }
    if (loads->pids[kind] < 0)
        err = -errno;
    close(answer[1]);
    if (read(answer[0], &err, sizeof err) < 0)
        err = -errno;
    close(answer[0]);
    return err;
}

static int start_load(struct pj_loads *loads, enum pj_load kind, unsigned n_threads)
{
    char path[PATH_MAX];

    if (pj_format(path, sizeof path, "%s/%s", loads->dir, pj_load_names[kind]) < 0)
        return -ENAMETOOLONG;
    if (mkdir(path, 0755) < 0)
        return -errno;
    return start_process(loads, kind, n_threads);
}

/* A cgroup is busy until its last thread has gone. */
static void remove_cgroup(const char *dir, const char *name)
{
    char path[PATH_MAX];

    pj_format(path, sizeof path, "%s/%s", dir, name);
    for (int i = 0; i < MAX_TRIES && rmdir(path) < 0 && errno == EBUSY; i++)
        pj_sleep_ns(10 * PJ_MILLISECOND);
}

/* It has a session of its own, so that even a SIGKILL to our process group passes it by. */
static int start_janitor(struct pj_loads *loads)
{
    sigset_t all, before;
    int lifeline[2];
    char nothing;

    if (pipe2(lifeline, O_CLOEXEC) < 0)
        return -errno;

    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    loads->janitor = fork();
    if (loads->janitor == 0) {
        setsid();
        close(lifeline[1]);
        while (read(lifeline[0], &nothing, 1) > 0)
            continue;
        for (size_t i = 0; i < PJ_N_LOADS; i++)
            remove_cgroup(loads->dir, pj_load_names[i]);
        remove_cgroup(loads->dir, "");
        _exit(0);
    }

    int err = loads->janitor < 0 ? -errno : 0;
    sigprocmask(SIG_SETMASK, &before, NULL);
    close(lifeline[0]);
    loads->lifeline = lifeline[1];
    return err;
}

int pj_loads_open(struct pj_loads *loads, const char *root, unsigned max_threads,
                  struct pj_error *error)
{
    void *shared = mmap(NULL, PJ_N_LOADS * sizeof *loads->n_running, PROT_READ | PROT_WRITE,
                        MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        return PJ_NO_MEMORY(error);

    loads->n_running = shared;

    int err = pj_format(loads->dir, sizeof loads->dir, "%s/perfjoule-verify-%d", root, getpid());
    if (err == 0)
        err = start_janitor(loads);
    if (err == 0 && mkdir(loads->dir, 0755) < 0)
        err = -errno;
    for (enum pj_load kind = 0; err == 0 && kind < PJ_N_LOADS; kind++)
        err = start_load(loads, kind, max_threads);
    if (err < 0)
        pj_error_set(error, "cannot start the loads in %s: %s%s", loads->dir, pj_strerror(err),
                     err == -EACCES || err == -EROFS ? ". Run this as root, on the host" : "");
    return err;
}

void pj_loads_close(struct pj_loads *loads)
{
    for (size_t i = 0; i < PJ_N_LOADS; i++) {
        if (loads->pids[i] > 0 && kill(loads->pids[i], SIGKILL) == 0)
            waitpid(loads->pids[i], NULL, 0);
    }
    if (loads->janitor != 0)
        close(loads->lifeline);
    if (loads->janitor > 0)
        waitpid(loads->janitor, NULL, 0);
    if (loads->n_running)
        munmap(loads->n_running, PJ_N_LOADS * sizeof *loads->n_running);
}

void pj_loads_run(const struct pj_loads *loads, const unsigned n_threads[PJ_N_LOADS])
{
    for (size_t i = 0; i < PJ_N_LOADS; i++) {
        if (__atomic_exchange_n(&loads->n_running[i], n_threads[i], __ATOMIC_RELAXED) <
            n_threads[i])
            syscall(SYS_futex, &loads->n_running[i], FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
    }
}
