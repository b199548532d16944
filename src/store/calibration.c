/* SPDX-License-Identifier: MIT */
#include "store/calibration.h"

#include "base/text.h"
#include "store/model_json.h"

#include <math.h>
#include <string.h>

#define FORMAT "perfjoule calibration"
#define VERSION 1

static json_t *pack_hardware(const struct pj_setup *setup, size_t n_sockets)
{
    char model[PJ_NAME_SIZE];

    pj_name_make(model, sizeof model - 1, setup->cpu_model);
    return json_pack("{ss si si si}", "cpu", model, "cpus", (int)setup->n_cpus, "sockets",
                     (int)n_sockets, "core_types", (int)setup->n_core_types);
}

static json_t *pack_events(const struct pj_setup *setup)
{
    PJ_AUTO(json_decref) json_t *names = json_array();

    for (size_t i = 0; i < setup->events.count; i++) {
        char name[PJ_NAME_SIZE];

        pj_name_make(name, sizeof name - 1, setup->events.items[i].label);
        if (json_array_append_new(names, json_string(name)) < 0)
            return NULL;
    }
    return json_pack("{sO sb so*}", "names", names, "user_only", setup->user_only, "exclude_guest",
                     setup->exclude_guest ? json_true() : NULL);
}

static json_t *pack_factor(const struct pj_factor *factor)
{
    return json_pack("{sf sf sb sf}", "k", factor->learned.k, "doubt", factor->learned.doubt,
                     "has_base", factor->has_base, "base_watts", factor->base_w);
}

static bool unpack_factor(json_t *json, struct pj_factor *factor)
{
    struct pj_belief *old = &factor->old;
    int has_base = false;

    if (json && json_unpack(json, "{sF sF sb sF}", "k", &old->k, "doubt", &old->doubt, "has_base",
                            &has_base, "base_watts", &factor->base_w) < 0)
        return false;

    factor->learned = *old;
    factor->has_base = has_base;
    return old->k >= 0 && old->k <= PJ_MAX_K && old->doubt >= 0 && old->doubt < 1 &&
           fabs(factor->base_w) < 1e5;
}

static json_t *pack_devices(const struct pj_books *books)
{
    PJ_AUTO(json_decref) json_t *devices = json_array();

    for (size_t i = 0; i < books->count; i++) {
        const struct pj_book *book = &books->items[i];

        if (book->floor.n_rests > 0 &&
            json_array_append_new(devices, json_pack("{si ss so}", "index", (int)book->domain.index,
                                                     "address", book->address, "floor",
                                                     pj_floor_pack(&book->floor))) < 0)
            return NULL;
    }
    return PJ_TAKE(devices);
}

static int unpack_device(json_t *entry, struct pj_books *books)
{
    const char *address;
    json_t *floor;
    int index;

    if (json_unpack(entry, "{si ss so}", "index", &index, "address", &address, "floor", &floor) <
            0 ||
        index < 0 || index >= PJ_MAX_DEVICES)
        return -EINVAL;

    struct pj_domain domain = pj_domain_at(PJ_ACCELERATOR, (size_t)index);
    struct pj_book *book = pj_books_find(books, &domain);
    if (!book)
        return -ENOMEM;
    return pj_format(book->address, sizeof book->address, "%s", address) == 0 &&
                   pj_floor_unpack(floor, &book->floor)
               ? 0
               : -EINVAL;
}

int pj_calibration_pack(const struct pj_books *books, size_t n_sockets, json_t **out)
{
    PJ_AUTO(json_decref) json_t *models = json_array();
    PJ_AUTO(json_decref) json_t *devices = pack_devices(books);
    bool has_rest = books->rest.factor.learned.doubt > 0 || books->rest.factor.has_base;

    *out = NULL;
    for (size_t i = 0; i < books->count; i++) {
        const struct pj_book *book = &books->items[i];

        if (book->model &&
            json_array_append_new(models, json_pack("{si ss so}", "socket", (int)book->domain.index,
                                                    "domain", book->domain.name, "model",
                                                    pj_model_pack(book->model))) < 0)
            return -ENOMEM;
    }
    if (!devices)
        return -ENOMEM;
    if (json_array_size(models) + json_array_size(devices) == 0 && !has_rest)
        return 0;

    *out =
        json_pack("{ss si so so sO sO*}", "format", FORMAT, "version", VERSION, "hardware",
                  pack_hardware(books->setup, n_sockets), "events", pack_events(books->setup),
                  "models", models, "accelerators", json_array_size(devices) > 0 ? devices : NULL);
    if (has_rest && json_object_set_new(*out, "rest", pack_factor(&books->rest.factor)) < 0)
        json_decref(PJ_TAKE(*out));
    return *out ? 0 : -ENOMEM;
}

static int unpack_entry(json_t *entry, size_t n_sockets, bool has_same_events,
                        struct pj_books *books)
{
    const char *name;
    json_t *model;
    int socket;

    int err = json_unpack(entry, "{si ss so}", "socket", &socket, "domain", &name, "model", &model);
    if (err < 0 || socket < 0 || (size_t)socket >= n_sockets)
        return -EINVAL;

    for (enum pj_domain_id id = 0; id < PJ_N_DOMAIN_IDS; id++) {
        struct pj_domain domain = pj_domain_at(id, (size_t)socket);

        if (strcmp(domain.name, name) != 0 || domain.shared_by == PJ_NOT_SHARED ||
            domain.is_estimate || domain.place == PJ_PLACE_DEVICE)
            continue;

        struct pj_book *book = pj_books_find(books, &domain);
        if (book && book->model)
            return -EINVAL;
        if (!book || pj_books_add_model(books, book) < 0)
            return -ENOMEM;
        if (!has_same_events)
            return pj_floor_unpack(json_object_get(model, "floor"), &book->model->floor) ? 0
                                                                                         : -EINVAL;
        return pj_model_unpack(model, book->model) ? 0 : -EINVAL;
    }
    return -EINVAL;
}

static int check_origin(json_t *json, const json_t *hardware, struct pj_error *error)
{
    const char *format;
    int version;

    if (json_unpack(json, "{ss si}", "format", &format, "version", &version) < 0 ||
        strcmp(format, FORMAT) != 0 || version < 1)
        return PJ_FAIL(error, -EINVAL, "is corrupt, or is not a calibration");
    if (version > VERSION)
        return PJ_FAIL(error, -EINVAL,
                       "is from a newer perfjoule (version %d; this one reads up to %d)", version,
                       VERSION);
    if (!json_equal(json_object_get(json, "hardware"), hardware))
        return PJ_FAIL(error, -EINVAL, "was learned on other hardware");
    return 0;
}

static void drop_models(struct pj_books *books)
{
    for (size_t i = 0; i < books->count; i++) {
        free(PJ_TAKE(books->items[i].model));
        books->items[i].floor = (struct pj_floor){0};
    }
    books->rest.factor = (struct pj_factor){0};
}

int pj_calibration_unpack(json_t *json, size_t n_sockets, struct pj_books *books,
                          struct pj_error *error)
{
    PJ_AUTO(json_decref) json_t *hardware = pack_hardware(books->setup, n_sockets);
    PJ_AUTO(json_decref) json_t *events = pack_events(books->setup);
    const json_t *models = json_object_get(json, "models");
    const json_t *devices = json_object_get(json, "accelerators");
    bool has_same_events = json_equal(json_object_get(json, "events"), events);

    int err = hardware && events ? check_origin(json, hardware, error) : PJ_NO_MEMORY(error);
    if (err < 0)
        return err;

    drop_models(books);
    err = json_is_array(models) && unpack_factor(json_object_get(json, "rest"), &books->rest.factor)
              ? 0
              : -EINVAL;
    for (size_t i = 0; err == 0 && i < json_array_size(models); i++)
        err = unpack_entry(json_array_get(models, i), n_sockets, has_same_events, books);
    for (size_t i = 0; err == 0 && i < json_array_size(devices); i++)
        err = unpack_device(json_array_get(devices, i), books);
    if (err == 0)
        return has_same_events ? 0 : PJ_OTHER_EVENTS;

    drop_models(books);
    return err == -ENOMEM ? PJ_NO_MEMORY(error) : PJ_FAIL(error, err, "is corrupt");
}
