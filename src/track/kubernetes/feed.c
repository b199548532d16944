/* SPDX-License-Identifier: MIT */
#include "track/kubernetes/feed.h"

#include "base/clock.h"
#include "base/name.h"
#include "base/text.h"
#include "base/worker.h"
#include "track/kubernetes/splitter.h"

#include <poll.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/param.h>

#define MAX_OBJECTS 20000

#define LIST_TIMEOUT_NS (60 * PJ_SECOND)
#define LONGEST_WATCH_NS (600 * PJ_SECOND)
#define SOUND_WATCH_NS PJ_SECOND
#define STEADY_WATCH_NS (30 * PJ_SECOND)
#define FIRST_PAUSE_NS PJ_SECOND
#define LONGEST_PAUSE_NS (30 * PJ_SECOND)
#define STOP_PATIENCE_NS PJ_SECOND

#define METADATA_AS(kind) "application/json;as=" kind ";g=meta.k8s.io;v=v1,application/json"

/* The job runs until it is stopped, so unlike others it shares some of its data, under a lock. */
struct pj_feed {
    struct pj_worker worker;
    struct pj_api_server server;
    const struct pj_api_resource *resource;
    struct pj_strings tags;
    int stop_fd;

    char version[PJ_NAME_SIZE]; /* to resume from; empty if a list is needed */
    struct pj_splitter splitter;
    json_t *listed;       /* the keys in the list that is being read */
    uint64_t watching_ns; /* when the watch was granted, or 0 */
    uint64_t proof_ns;    /* for how long a watch must last to show that all is well */

    /* Guards the fields below. Digests go in and out as copies, so no reference count is shared. */
    pthread_mutex_t lock;
    json_t *digests, *deleted_ns;
    struct pj_feed_status status;
};

/* A random time from ns / 2 to ns. The clock's microseconds are the randomness. */
static uint64_t jittered(uint64_t ns)
{
    return ns / 2 + ns / 2000 * (pj_now_ns() / 1000 % 1000);
}

static void set_problem(struct pj_feed *feed, const char *text)
{
    pthread_mutex_lock(&feed->lock);
    pj_error_set(&feed->status.problem, "%s", text);
    pthread_mutex_unlock(&feed->lock);
}

/* Without memory, it only stays for longer. */
static void mark_deleted(struct pj_feed *feed, const char *key)
{
    if (!json_object_get(feed->deleted_ns, key))
        json_object_set_new(feed->deleted_ns, key, json_integer((json_int_t)pj_now_ns()));
}

static int store(struct pj_feed *feed, const char *key, const json_t *digest, bool is_deleted)
{
    const json_t *old = json_object_get(feed->digests, key);

    if (!old && json_object_size(feed->digests) >= MAX_OBJECTS)
        return -E2BIG;
    if (!json_equal(old, digest)) {
        if (json_object_set_new_nocheck(feed->digests, key, json_deep_copy(digest)) < 0)
            return -ENOMEM;
        feed->status.n_changes++;
    }
    if (is_deleted)
        mark_deleted(feed, key);
    else
        json_object_del(feed->deleted_ns, key);
    return 0;
}

/* A pod that has finished can stay in the API for good, so it counts as deleted. */
static int take_object(struct pj_feed *feed, const json_t *object, bool is_deleted)
{
    const char *phase = pj_json_member(json_object_get(object, "status"), "phase");
    PJ_AUTO(json_decref) json_t *digest = NULL;

    int err = feed->resource->digest(object, &feed->tags, &digest);
    if (err < 0)
        return err;

    const char *key = pj_json_member(digest, "key");
    if (feed->listed && json_object_set_new(feed->listed, key, json_true()) < 0)
        return -ENOMEM;

    pthread_mutex_lock(&feed->lock);
    err = store(feed, key, digest, is_deleted || pj_list_has("Succeeded,Failed", phase));
    pthread_mutex_unlock(&feed->lock);
    return err;
}

/* The version goes into a URL, so it must need no escaping. */
static int take_version(struct pj_feed *feed, const json_t *metadata)
{
    const char *version = pj_json_member(metadata, "resourceVersion");

    if (!*version || !pj_name_make(feed->version, PJ_NAME_SIZE - 1, version))
        return -EBADMSG;
    return 0;
}

/* The objects in a list are its items, and its own metadata. */
static int on_listed(void *feed, const json_t *object)
{
    return json_object_get(object, "metadata") ? take_object(feed, object, false)
                                               : take_version(feed, object);
}

static int on_event(void *feed, const json_t *event)
{
    const char *type = pj_json_member(event, "type");
    const json_t *object = json_object_get(event, "object");
    int err = -EBADMSG;

    if (pj_list_has("ADDED,MODIFIED,DELETED", type))
        err = take_object(feed, object, strcmp(type, "DELETED") == 0);
    else if (strcmp(type, "BOOKMARK") == 0)
        err = 0;
    else if (strcmp(type, "ERROR") == 0)
        err = -ESTALE;
    return err ?: take_version(feed, json_object_get(object, "metadata"));
}

static bool has_watched_for(const struct pj_feed *feed, uint64_t ns)
{
    return feed->watching_ns > 0 && pj_now_ns() - feed->watching_ns >= ns;
}

static int on_bytes(void *context, const char *bytes, size_t length)
{
    struct pj_feed *feed = context;

    if (!feed->listed && feed->watching_ns == 0)
        feed->watching_ns = pj_now_ns();

    int err = pj_splitter_feed(&feed->splitter, bytes, length);
    if (err == 0 && has_watched_for(feed, feed->proof_ns))
        set_problem(feed, "");
    return err;
}

/* Version 0 asks for any recent state, so the list costs etcd nothing. */
static int get(struct pj_feed *feed, bool is_watch, uint64_t *retry_after_ns,
               struct pj_error *error)
{
    static const char *const metadata_as[] = {METADATA_AS("PartialObjectMetadataList"),
                                              METADATA_AS("PartialObjectMetadata")};
    uint64_t watch_ns = is_watch ? jittered(LONGEST_WATCH_NS) : 0;
    char path[640];

    pj_format(path, sizeof path, "/api/v1/%s?resourceVersion=%s", feed->resource->name,
              is_watch ? feed->version : "0");
    if (feed->resource->is_by_node)
        pj_append(path, sizeof path, "&", "fieldSelector=spec.nodeName%%3D%s", feed->server.node);
    if (is_watch)
        pj_append(path, sizeof path, "&", "watch=true&allowWatchBookmarks=true&timeoutSeconds=%d",
                  (int)(watch_ns / PJ_SECOND));

    feed->splitter = (struct pj_splitter){
        .wanted_depth = !is_watch, .found = is_watch ? on_event : on_listed, .context = feed};

    struct pj_http_request request = {
        .url = path,
        .accept = feed->resource->is_metadata_only ? metadata_as[is_watch] : "application/json",
        .timeout_ns = watch_ns + LIST_TIMEOUT_NS,
        .stop_fd = feed->stop_fd,
        .take = on_bytes,
        .context = feed,
    };
    int err = pj_api_server_get(&feed->server, request, retry_after_ns, error);
    pj_splitter_clear(&feed->splitter);
    return err == 0 && (feed->splitter.depth > 0 || !feed->version[0]) ? -EBADMSG : err;
}

static int list(struct pj_feed *feed, uint64_t *retry_after_ns, struct pj_error *error)
{
    PJ_AUTO(json_decref) json_t *listed = feed->listed = json_object();
    const char *key;
    json_t *digest;

    int err = listed ? get(feed, false, retry_after_ns, error) : -ENOMEM;
    feed->listed = NULL;
    if (err < 0) {
        feed->version[0] = '\0';
        return err;
    }

    pthread_mutex_lock(&feed->lock);
    json_object_foreach(feed->digests, key, digest) {
        if (!json_object_get(listed, key))
            mark_deleted(feed, key);
    }
    feed->status.is_listed = true;
    pthread_mutex_unlock(&feed->lock);
    return 0;
}

static void report(struct pj_feed *feed, int err, struct pj_error *error)
{
    if (err == -EBADMSG)
        pj_error_set(error, "its answer is not what Kubernetes gives. Check KubernetesURL");
    else if (err == -E2BIG)
        pj_error_set(error, "it has more than %d of them, which is our limit", MAX_OBJECTS);
    else if (err == -ENOMEM)
        pj_error_set(error, "out of memory");
    set_problem(feed, error->text);
}

/* Servers end watches and restart, so it is a problem only if the next try fails too. */
static void follow(void *job)
{
    struct pj_feed *feed = job;
    struct pollfd stop = {.fd = feed->stop_fd, .events = POLLIN};
    uint64_t pause_ns = FIRST_PAUSE_NS, retry_after_ns;
    bool was_sound = false;

    do {
        struct pj_error error = {
            "it ends each watch at once. Check its health, and any proxy in between"};

        feed->watching_ns = retry_after_ns = 0;

        int err = feed->version[0] ? 0 : list(feed, &retry_after_ns, &error);
        err = err ?: get(feed, true, &retry_after_ns, &error);
        if (err == -ESTALE || err == -EBADMSG)
            feed->version[0] = '\0';

        bool is_sound = has_watched_for(feed, SOUND_WATCH_NS) && err != -EBADMSG && err != -E2BIG;
        if (!is_sound && !(was_sound && err == -ESTALE) && err != -ECANCELED)
            report(feed, err, &error);
        was_sound = is_sound;
        feed->proof_ns = !is_sound && has_watched_for(feed, SOUND_WATCH_NS) ? LONGEST_WATCH_NS / 4
                                                                            : SOUND_WATCH_NS;
        pause_ns = has_watched_for(feed, STEADY_WATCH_NS) ? FIRST_PAUSE_NS
                                                          : MIN(2 * pause_ns, LONGEST_PAUSE_NS);
        retry_after_ns = MAX(jittered(pause_ns), MIN(retry_after_ns, LONGEST_WATCH_NS));
    } while (poll(&stop, 1, (int)(retry_after_ns / PJ_MILLISECOND)) <= 0);
}

static void free_feed(void *job)
{
    struct pj_feed *feed = job;

    json_decref(feed->digests);
    json_decref(feed->deleted_ns);
    pj_strings_clear(&feed->tags);
    pj_close_cleanup(&feed->stop_fd);
    free(feed);
}

struct pj_feed *pj_feed_start(const struct pj_api_server *server,
                              const struct pj_api_resource *resource, const struct pj_strings *tags)
{
    static const struct pj_job_type type = {"perfjoule k8s", follow, free_feed};

    struct pj_feed *feed = malloc(sizeof *feed);
    if (!feed)
        return NULL;

    *feed = (struct pj_feed){
        .server = *server,
        .resource = resource,
        .stop_fd = eventfd(0, EFD_CLOEXEC),
        .proof_ns = SOUND_WATCH_NS,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .digests = json_object(),
        .deleted_ns = json_object(),
    };
    pj_worker_init(&feed->worker, &type);
    if (feed->stop_fd >= 0 && feed->digests && feed->deleted_ns &&
        pj_strings_add_all(&feed->tags, tags) == 0 && pj_worker_start(&feed->worker) == 0)
        return feed;

    free_feed(feed);
    return NULL;
}

void pj_feed_stop(struct pj_feed *feed)
{
    if (!feed)
        return;

    eventfd_write(feed->stop_fd, 1);
    pj_worker_wait(&feed->worker, pj_now_ns() - feed->worker.started_ns + STOP_PATIENCE_NS);
    pj_worker_free(&feed->worker);
}

static json_t *copy_out(struct pj_feed *feed, const json_t *digest)
{
    json_t *copy = json_deep_copy(digest);

    if (digest && !copy)
        feed->status.n_changes++;
    return copy;
}

json_t *pj_feed_find(struct pj_feed *feed, const char *key)
{
    pthread_mutex_lock(&feed->lock);
    json_t *digest = copy_out(feed, json_object_get(feed->digests, key));
    pthread_mutex_unlock(&feed->lock);
    return digest;
}

json_t *pj_feed_find_by_name(struct pj_feed *feed, const char *space, const char *name)
{
    json_t *digest, *found = NULL;
    const char *key;

    pthread_mutex_lock(&feed->lock);
    json_object_foreach(feed->digests, key, digest) {
        if (strcmp(pj_json_member(digest, "name"), name) == 0 &&
            strcmp(pj_json_member(digest, "namespace"), space) == 0 &&
            !json_object_get(feed->deleted_ns, key))
            found = digest;
    }
    found = copy_out(feed, found);
    pthread_mutex_unlock(&feed->lock);
    return found;
}

void pj_feed_prune(struct pj_feed *feed, uint64_t age_ns)
{
    const char *key;
    json_t *when;
    void *next;

    pthread_mutex_lock(&feed->lock);
    json_object_foreach_safe(feed->deleted_ns, next, key, when) {
        if (pj_now_ns() - (uint64_t)json_integer_value(when) > age_ns) {
            json_object_del(feed->digests, key);
            json_object_del(feed->deleted_ns, key);
        }
    }
    pthread_mutex_unlock(&feed->lock);
}

struct pj_feed_status pj_feed_status(struct pj_feed *feed)
{
    pthread_mutex_lock(&feed->lock);
    struct pj_feed_status status = feed->status;
    status.count = json_object_size(feed->digests) - json_object_size(feed->deleted_ns);
    pthread_mutex_unlock(&feed->lock);
    return status;
}
