/* SPDX-License-Identifier: MIT */
#include "output/evidence_text.h"

#include "accounting/pace.h"

#include <math.h>

#define MAX_SUSPECTS 5
#define MIN_SUSPECT_PERCENT 1
#define MIN_LOSS_PERCENT 1 /* of one CPU, for a loss to get a line */

static const struct {
    const char *cause, *loss, *remedy;
} texts[PJ_N_HINDRANCES] = {
    [PJ_THROTTLED] = {"its own CPU quota", "stopped by a CPU quota",
                      "Raise its CPU limit, or remove it."},
    [PJ_NEIGHBOURS] = {"its neighbours", "waiting while neighbours had the CPU",
                       "Raise its CPU request or weight, or move it to a quieter host."},
    [PJ_ITSELF] = {"its own threads", "waiting for its own threads",
                   "Give it more CPUs, or let it start fewer threads."},
    [PJ_STEAL] = {"the hypervisor", "taken by the hypervisor",
                  "Give this virtual machine CPUs of its own, or move it to a quieter host."},
    [PJ_MEMORY_STALL] = {"a lack of memory", "waiting for memory",
                         "Raise its memory limit, or free memory on this host."},
    [PJ_IO_STALL] = {"I/O", "waiting for I/O", "Raise its I/O limit, or give it a faster disk."},
};

static const struct {
    const char *place, *remedy;
} parts[PJ_N_TOPDOWN_PARTS] = {
    [PJ_FRONTEND] =
        {"waiting for instructions",
         "Its code is slow to fetch: try profile-guided optimisation, or huge pages for it."},
    [PJ_BACKEND] = {"waiting for data or for a free unit",
                    "It mostly waits for data: profile its cache misses."},
    [PJ_SPECULATION] = {"work that was thrown away",
                        "It mostly guesses branches wrongly: profile its branch misses."},
    [PJ_RETIRING] = {"useful work", "It uses the CPU well: to be faster, it must do less work."},
    [PJ_SMT] = {"given to the core's other thread",
                "It mostly yields to the other thread of its core: give it whole cores."},
};

static double percent_of_cpu(const struct pj_evidence *evidence, double seconds)
{
    return 100 * fmax(seconds, 0) / evidence->elapsed_s;
}

static double percent_of_waiting(const struct pj_evidence *evidence, size_t suspect)
{
    return fmin(100 * evidence->suspects[suspect]->blame_s / evidence->lost_s[PJ_NEIGHBOURS], 100);
}

/* Nobody is named for a wait that is not the verdict. */
static size_t count_suspects(const struct pj_evidence *evidence, enum pj_hindrance verdict)
{
    size_t count = 0;

    while (verdict == PJ_NEIGHBOURS && count < evidence->n_suspects && count < MAX_SUSPECTS &&
           percent_of_waiting(evidence, count) >= MIN_SUSPECT_PERCENT)
        count++;
    return count;
}

static bool is_by_outer_quota(const struct pj_evidence *evidence, enum pj_hindrance verdict)
{
    return verdict == PJ_THROTTLED && 2 * evidence->outer_quota_s > evidence->lost_s[PJ_THROTTLED];
}

static void print_losses(const struct pj_evidence *evidence, FILE *stream)
{
    fprintf(stream, "Its time over %.1f s, in percent of one CPU:\n%7.1f  running\n",
            evidence->elapsed_s, percent_of_cpu(evidence, evidence->ran_s));

    for (enum pj_hindrance i = PJ_THROTTLED; i < PJ_N_HINDRANCES; i++) {
        double percent = percent_of_cpu(evidence, evidence->lost_s[i]);

        if (!evidence->is_known[i])
            fprintf(stream, "%7s  %s: not known\n", "?", texts[i].loss);
        else if (percent >= MIN_LOSS_PERCENT)
            fprintf(stream, "%7.1f  %s\n", percent, texts[i].loss);
    }
}

static void print_suspects(const struct pj_evidence *evidence, size_t count, FILE *stream)
{
    if (!evidence->knows_causes)
        fputs("Which neighbours is not known: the CpuStat engine and the option CPUs do not show "
              "who shared a CPU.\n",
              stream);
    if (count > 0)
        fputs("Who had its CPUs meanwhile:\n", stream);
    for (size_t i = 0; i < count; i++)
        fprintf(stream, "%6.0f%%  %s\n", percent_of_waiting(evidence, i),
                evidence->suspects[i]->name);
}

/* Returns what to do. */
static const char *print_pace(const struct pj_evidence *evidence, FILE *stream)
{
    struct pj_pace pace = pj_pace_of(&evidence->operands, evidence->topdown);
    enum pj_topdown_part largest = PJ_RETIRING;

    if (!isnan(pace.hertz))
        fprintf(stream, "It runs at %.2f GHz.\n", pace.hertz / 1e9);
    if (!isnan(pace.misses_per_kilo_instruction))
        fprintf(stream, "It has %.1f cache misses in a thousand instructions.\n",
                pace.misses_per_kilo_instruction);
    if (!isnan(pace.branch_misses))
        fprintf(stream, "%.1f%% of its branches are guessed wrongly.\n", 100 * pace.branch_misses);
    if (isnan(pace.topdown[PJ_RETIRING])) {
        fputs("Where its cycles go is not known. `perfjoule check --metrics topdown` says why.\n",
              stream);
        return "Profile its code, or look for a lock or a server that it waits for.";
    }

    fputs("Where its cycles go:\n", stream);
    for (enum pj_topdown_part i = 0; i < PJ_N_TOPDOWN_PARTS; i++) {
        if (!isnan(pace.topdown[i]))
            fprintf(stream, "%6.0f%%  %s\n", 100 * pace.topdown[i], parts[i].place);
        if (pace.topdown[i] > pace.topdown[largest])
            largest = i;
    }
    return parts[largest].remedy;
}

static void print_remedy(const struct pj_evidence *evidence, enum pj_hindrance verdict,
                         FILE *stream)
{
    const char *remedy = texts[verdict].remedy;
    size_t n_suspects = count_suspects(evidence, verdict);

    if (verdict == PJ_NEIGHBOURS)
        print_suspects(evidence, n_suspects, stream);
    if (is_by_outer_quota(evidence, verdict))
        remedy = "Raise the CPU limit of the pod or slice that it is in.";
    if (verdict == PJ_NO_HINDRANCE && percent_of_cpu(evidence, evidence->ran_s) < MIN_LOSS_PERCENT)
        remedy =
            "It hardly ran. Ask again while it is slow, or look for a server that it waits for.";
    else if (verdict == PJ_NO_HINDRANCE)
        remedy = print_pace(evidence, stream);

    fprintf(stream, "What to do: %s", remedy);
    if (n_suspects > 0 && evidence->suspects[0]->name[0] != PJ_UNCOUNTED_SUSPECT[0])
        fprintf(stream, " Or give %s a CPU limit.", evidence->suspects[0]->name);
    fputc('\n', stream);
}

void pj_evidence_print(const struct pj_evidence *evidence, enum pj_hindrance verdict, FILE *stream)
{
    if (verdict == PJ_NO_HINDRANCE)
        fprintf(stream, "Nothing on this host holds %s back.\n", evidence->name);
    else if (is_by_outer_quota(evidence, verdict))
        fprintf(stream, "%s is held back by the CPU quota of a cgroup around it.\n",
                evidence->name);
    else
        fprintf(stream, "%s is held back by %s.\n", evidence->name, texts[verdict].cause);

    print_losses(evidence, stream);
    print_remedy(evidence, verdict, stream);
}

/* Jansson refuses NaN, so what is not known is left out. */
static json_t *make_pace(const struct pj_evidence *evidence)
{
    struct pj_pace pace = pj_pace_of(&evidence->operands, evidence->topdown);
    json_t *object =
        json_pack("{so* so* so*}", "frequency_hz", json_real(pace.hertz),
                  "cache_misses_per_kilo_instruction", json_real(pace.misses_per_kilo_instruction),
                  "branch_misses_percent", json_real(100 * pace.branch_misses));

    for (enum pj_topdown_part i = 0; i < PJ_N_TOPDOWN_PARTS; i++)
        json_object_set_new(object, pj_topdown_part_names[i], json_real(100 * pace.topdown[i]));
    return object;
}

json_t *pj_evidence_json(const struct pj_evidence *evidence, enum pj_hindrance verdict)
{
    json_t *suspects = json_array(), *lost = json_object();

    for (size_t i = 0; i < count_suspects(evidence, verdict); i++)
        json_array_append_new(suspects, json_pack("{ss sf}", "name", evidence->suspects[i]->name,
                                                  "percent", percent_of_waiting(evidence, i)));
    for (enum pj_hindrance i = PJ_THROTTLED; i < PJ_N_HINDRANCES; i++) {
        if (evidence->is_known[i])
            json_object_set_new(lost, pj_hindrance_names[i],
                                json_real(percent_of_cpu(evidence, evidence->lost_s[i])));
    }
    return json_pack("{ss ss so sf sf so so}", "name", evidence->name, "verdict",
                     pj_hindrance_names[verdict], "suspects", suspects, "elapsed_seconds",
                     evidence->elapsed_s, "cpus", evidence->ran_s / evidence->elapsed_s,
                     "lost_percent", lost, "metrics", make_pace(evidence));
}
