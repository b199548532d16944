/* SPDX-License-Identifier: MIT */
/* AMD's and Intel's GPUs: their energy from hwmon, and their use from their DRM clients. */
#include "collect/accelerator/drm_cards.h"
#include "collect/accelerator/drm_clients.h"

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define LISTING_PERIOD_NS (30 * PJ_SECOND)

#define WATCH_NS (5 * PJ_SECOND)      /* for users, before a card is left alone */
#define SUSPENDING_NS (2 * PJ_SECOND) /* beyond the kernel's own delay */
#define MAX_SUSPEND_DELAY_MS 60000
#define SLEEPLESS_NS (3600 * PJ_SECOND) /* until one that did not suspend gets another chance */

/* Each reading keeps a card awake for a while. So one that is not in use is left alone for long
 * enough that the kernel can power it down. */
struct lull {
    uint64_t until_ns;
    uint64_t next_ns; /* none begins before this; 0 if it has just come or woken */
};

struct drm {
    struct pj_drm_card cards[PJ_MAX_DEVICES];
    struct lull lulls[PJ_MAX_DEVICES];
    uint64_t listed_ns;
    struct pj_drm_clients clients;
};

static void list_cards(struct drm *drm, struct pj_gpus *gpus)
{
    int count = pj_drm_cards_list(gpus->sysfs, drm->cards);
    if (count < 0)
        return;

    gpus->count = (size_t)count;
    for (size_t i = 0; i < gpus->count; i++) {
        struct pj_gpu *gpu = &gpus->items[i];

        memcpy(gpu->address, drm->cards[i].address, sizeof gpu->address);
        memcpy(gpu->twin_address, drm->cards[i].twin_address, sizeof gpu->twin_address);
        pj_format(gpu->name, sizeof gpu->name, "%s", drm->cards[i].driver);
    }
    drm->listed_ns = pj_now_ns();
}

static bool file_says(const struct pj_drm_card *card, const char *name, const char *word)
{
    char text[16];

    return pj_file_read(card->dir, name, text, sizeof text) == 0 && strcmp(text, word) == 0;
}

static double read_number(const char *dir, const char *name)
{
    uint64_t number;

    return pj_file_read_u64(dir, name, &number) == 0 ? (double)number : NAN;
}

static void read_levels(const struct pj_drm_card *card, struct pj_device_sample *state)
{
    static const char busy[] = "device/gpu_busy_percent", memory[] = "device/mem_info_vram_used";

    state->busy_percent = read_number(card->dir, busy);
    state->memory_bytes = read_number(card->dir, memory);
    if (card->twin_dir[0]) {
        state->busy_percent = (state->busy_percent + read_number(card->twin_dir, busy)) / 2;
        state->memory_bytes += read_number(card->twin_dir, memory);
    }
}

/* A card that the kernel has powered down is not woken to be asked. */
static void read_card(const struct pj_drm_card *card, struct lull *lull, struct pj_gpu *gpu)
{
    gpu->reads_power = card->meter && pj_skip_prefix(card->meter, "power");
    gpu->state = (struct pj_device_sample){.busy_percent = NAN, .memory_bytes = NAN};
    gpu->trouble = NULL;

    if (!card->meter) {
        gpu->trouble = pj_gpu_unmetered;
    } else if (file_says(card, "device/power/runtime_status", "suspended")) {
        gpu->trouble = pj_gpu_asleep;
        *lull = (struct lull){0};
    } else if (pj_now_ns() < lull->until_ns) {
        gpu->trouble = pj_gpu_asleep;
    } else if (pj_file_read_u64(card->dir, card->meter, &gpu->reading) < 0) {
        gpu->trouble = "its hwmon file cannot be read. See `dmesg`";
    } else if (strcmp(card->driver, "amdgpu") == 0) {
        read_levels(card, &gpu->state);
    }
    gpu->read_ns = pj_now_ns();
}

static void plan_lull(const struct pj_drm_card *card, bool is_in_use, struct lull *lull)
{
    uint64_t now_ns = pj_now_ns(), delay_ms;

    if (is_in_use || lull->next_ns == 0)
        *lull = (struct lull){.next_ns = now_ns + WATCH_NS};
    if (now_ns < lull->next_ns)
        return;

    if (file_says(card, "device/power/control", "auto") &&
        pj_file_read_u64(card->dir, "device/power/autosuspend_delay_ms", &delay_ms) == 0 &&
        delay_ms <= MAX_SUSPEND_DELAY_MS) {
        lull->until_ns = now_ns + delay_ms * PJ_MILLISECOND + SUSPENDING_NS;
        lull->next_ns = lull->until_ns + SLEEPLESS_NS;
    }
}

static void poll_gpus(struct pj_gpus *gpus)
{
    if (!gpus->state)
        gpus->state = calloc(1, sizeof(struct drm));

    struct drm *drm = gpus->state;
    if (!drm)
        return;

    if (drm->listed_ns == 0 || pj_now_ns() - drm->listed_ns >= LISTING_PERIOD_NS)
        list_cards(drm, gpus);
    for (size_t i = 0; i < gpus->count; i++)
        read_card(&drm->cards[i], &drm->lulls[i], &gpus->items[i]);
    if (gpus->count > 0)
        pj_drm_clients_read(&drm->clients, gpus);

    for (size_t i = 0; i < gpus->count; i++) {
        const struct pj_gpu *gpu = &gpus->items[i];
        bool is_in_use =
            gpu->n_processes > 0 || gpu->state.busy_percent > 0 || gpus->is_unexplained;

        plan_lull(&drm->cards[i], is_in_use, &drm->lulls[i]);
    }
}

static void stop(struct pj_gpus *gpus)
{
    struct drm *drm = gpus->state;

    if (drm)
        pj_drm_clients_clear(&drm->clients);
    free(drm);
}

const struct pj_vendor pj_drm_vendor = {
    .name = "hwmon and DRM",
    .to_see_users = "Grant CAP_SYS_PTRACE and CAP_DAC_READ_SEARCH",
    .poll = poll_gpus,
    .stop = stop,
};
