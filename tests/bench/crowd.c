/* SPDX-License-Identifier: MIT */
/* The benchmark's load and its yardsticks, on the cgroups ROOT/c0, ROOT/c1, ...
 *
 *   crowd ROOT wake N STEP     a process in every STEPth cgroup, each running briefly twice a
 * second crowd ROOT read N SECONDS  opens groups on all, reads every one each second, and prints
 * the median CPU seconds of that crowd ROOT switch ROUNDS   two processes, in c0 and c1, take turns
 * on one CPU; prints the seconds for each switch */
#include <fcntl.h>
#include <limits.h>
#include <linux/perf_event.h>
#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static const unsigned events[] = {PERF_COUNT_SW_CPU_CLOCK, PERF_COUNT_SW_CONTEXT_SWITCHES,
                                  PERF_COUNT_SW_PAGE_FAULTS, PERF_COUNT_SW_CPU_MIGRATIONS};
static const char *root;

static long checked(long result, const char *what)
{
    if (result < 0) {
        perror(what);
        exit(1);
    }
    return result;
}

static double seconds(clockid_t clock)
{
    struct timespec now;

    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static int open_cgroup(long index, const char *file, int flags)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s/c%ld/%s", root, index, file);
    return (int)checked(open(path, flags), path);
}

static void join(long index)
{
    int fd = open_cgroup(index, "cgroup.procs", O_WRONLY);

    checked(write(fd, "0", 1), "join");
    close(fd);
}

static void wake(long count, long step)
{
    for (long i = 0; i < count; i += step) {
        if (checked(fork(), "fork") > 0)
            continue;

        prctl(PR_SET_PDEATHSIG, SIGKILL);
        join(i);
        usleep((useconds_t)(i * 500000 / count));
        for (;;)
            usleep(500000);
    }
    puts("ready");
    fflush(stdout);
    pause();
}

static int open_group(int cgroup_fd, int cpu)
{
    struct perf_event_attr attr = {
        .size = sizeof attr,
        .type = PERF_TYPE_SOFTWARE,
        .read_format =
            PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
    };
    int leader = -1;

    for (size_t i = 0; i < sizeof events / sizeof *events; i++) {
        attr.config = events[i];

        long fd = checked(
            syscall(SYS_perf_event_open, &attr, cgroup_fd, cpu, leader, PERF_FLAG_PID_CGROUP),
            "perf_event_open");
        if (leader < 0)
            leader = (int)fd;
    }
    return leader;
}

static int compare(const void *a, const void *b)
{
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static void read_all(long count, long n_sweeps)
{
    long n_cpus = sysconf(_SC_NPROCESSORS_ONLN);
    int *leaders = calloc((size_t)(count * n_cpus), sizeof *leaders);
    double *costs = calloc((size_t)n_sweeps, sizeof *costs);

    checked(leaders && costs ? 0 : -1, "calloc");
    for (long i = 0; i < count * n_cpus; i++) {
        int fd = open_cgroup(i / n_cpus, "", O_RDONLY);

        leaders[i] = open_group(fd, (int)(i % n_cpus));
        close(fd);
    }
    puts("ready");
    fflush(stdout);

    for (long sweep = 0; sweep < n_sweeps; sweep++) {
        uint64_t record[8];

        sleep(1);
        costs[sweep] = -seconds(CLOCK_THREAD_CPUTIME_ID);
        for (long i = 0; i < count * n_cpus; i++)
            checked(read(leaders[i], record, sizeof record), "read");
        costs[sweep] += seconds(CLOCK_THREAD_CPUTIME_ID);
    }
    qsort(costs, (size_t)n_sweeps, sizeof *costs, compare);
    printf("%.9f\n", costs[n_sweeps / 2]);
    free(costs);
    free(leaders);
}

static void take_turns(long rounds)
{
    int there[2], back[2];
    cpu_set_t cpus;
    char token = 0;

    CPU_ZERO(&cpus);
    CPU_SET(0, &cpus);
    checked(sched_setaffinity(0, sizeof cpus, &cpus) | pipe(there) | pipe(back), "setting up");

    int is_second = checked(fork(), "fork") == 0;
    join(is_second);

    double began = 0;
    for (long round = -100; round < rounds; round++) {
        if (round == 0)
            began = seconds(CLOCK_THREAD_CPUTIME_ID);
        if (is_second)
            checked(read(there[0], &token, 1), "read");
        checked(write(is_second ? back[1] : there[1], &token, 1), "write");
        if (!is_second)
            checked(read(back[0], &token, 1), "read");
    }
    if (!is_second)
        printf("%.12f\n", (seconds(CLOCK_THREAD_CPUTIME_ID) - began) / (double)rounds);
    wait(NULL);
}

int main(int argc, char **argv)
{
    checked(argc >= 4 ? 0 : -1, "usage");
    root = argv[1];

    long first = strtol(argv[3], NULL, 10), second = argc > 4 ? strtol(argv[4], NULL, 10) : 1;
    checked(first > 0 && second > 0 ? 0 : -1, "usage");
    if (strcmp(argv[2], "wake") == 0)
        wake(first, second);
    else if (strcmp(argv[2], "read") == 0)
        read_all(first, second);
    else
        take_turns(first);
    return 0;
}
