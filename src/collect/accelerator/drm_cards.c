/* SPDX-License-Identifier: MIT */
#include "collect/accelerator/drm_cards.h"

#include "base/file.h"
#include "base/text.h"

#include <stdlib.h>
#include <string.h>

#define MI300A "0x74a0"
#define MI250 "0x7408,0x740c" /* each of its two dies is a PCI device */

/* The first that is there is the whole card's. Any other is a part of it. */
static const char *const meters[] = {"energy1_input", "energy2_input", "power1_average",
                                     "power1_input"};

static bool find_address(const char *dir, char address[PJ_ADDRESS_SIZE])
{
    char text[1024];

    if (pj_file_read(dir, "device/uevent", text, sizeof text) < 0)
        return false;

    const char *line = strstr(text, "PCI_SLOT_NAME=");
    if (!line)
        return false;

    line += strlen("PCI_SLOT_NAME=");
    return pj_format(address, PJ_ADDRESS_SIZE, "%.*s", (int)strcspn(line, "\n"), line) == 0;
}

static bool has_device_id(const char *dir, const char *ids)
{
    char id[16];

    return pj_file_read(dir, "device/device", id, sizeof id) == 0 && pj_list_has(ids, id);
}

/* An APU's energy is in its package's, and only an APU has the voltage of a north bridge. Intel's
 * drivers give an integrated GPU no hwmon. */
static bool is_apu(const char *dir)
{
    char label[16];

    if (pj_file_read(dir, "in1_label", label, sizeof label) == 0 && strcmp(label, "vddnb") == 0)
        return true;
    return has_device_id(dir, MI300A);
}

static bool describe(const char *sysfs, const char *node, struct pj_drm_card *card)
{
    *card = (struct pj_drm_card){0};
    pj_format(card->dir, sizeof card->dir, "%s/class/hwmon/%s", sysfs, node);
    if (pj_file_read(card->dir, "name", card->driver, sizeof card->driver) < 0 ||
        !pj_list_has("amdgpu,i915,xe", card->driver) || !find_address(card->dir, card->address) ||
        is_apu(card->dir))
        return false;

    for (size_t i = 0; !card->meter && i < PJ_LENGTH(meters); i++) {
        if (pj_file_check(card->dir, meters[i]) == 0)
            card->meter = meters[i];
    }
    return true;
}

static bool has_reading(const struct pj_drm_card *card)
{
    uint64_t reading;

    return card->meter && pj_file_read_u64(card->dir, card->meter, &reading) == 0 && reading > 0;
}

static int by_address(const void *a, const void *b)
{
    return strcmp(((const struct pj_drm_card *)a)->address,
                  ((const struct pj_drm_card *)b)->address);
}

/* An MI250's first die reports the power of both, and its second none. They are neighbours on the
 * bus. Returns whether `card` has become the whole module. */
static bool join_dies(struct pj_drm_card *card, const struct pj_drm_card *next)
{
    if (card->twin_dir[0] || !has_device_id(card->dir, MI250) || !has_device_id(next->dir, MI250))
        return false;

    bool is_first = has_reading(card);
    if (is_first == has_reading(next))
        return false;

    struct pj_drm_card module = is_first ? *card : *next;
    const struct pj_drm_card *twin = is_first ? next : card;
    memcpy(module.twin_dir, twin->dir, sizeof module.twin_dir);
    memcpy(module.twin_address, twin->address, sizeof module.twin_address);
    *card = module;
    return true;
}

int pj_drm_cards_list(const char *sysfs, struct pj_drm_card cards[PJ_MAX_DEVICES])
{
    PJ_AUTO_STRINGS struct pj_strings nodes = {0};
    size_t n_found = 0;
    int count = 0;

    int err = pj_dir_list(sysfs, "class/hwmon", &nodes);
    if (err < 0 && err != -ENOENT)
        return err;

    for (size_t i = 0; i < nodes.count && n_found < PJ_MAX_DEVICES; i++)
        n_found += describe(sysfs, nodes.items[i], &cards[n_found]);
    qsort(cards, n_found, sizeof *cards, by_address);

    for (size_t i = 0; i < n_found; i++) {
        if (count == 0 || !join_dies(&cards[count - 1], &cards[i]))
            memmove(&cards[count++], &cards[i], sizeof *cards);
    }
    return count;
}
