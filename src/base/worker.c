/* SPDX-License-Identifier: MIT */
#include "base/worker.h"

#include "base/thread.h"

#define EXIT_PATIENCE_NS (200 * PJ_MILLISECOND)

void pj_worker_init(struct pj_worker *worker, const struct pj_job_type *type)
{
    *worker = (struct pj_worker){
        .type = type, .lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};
}

static void *serve(void *context)
{
    struct pj_worker *worker = context;

    pthread_mutex_lock(&worker->lock);
    while (!worker->stopping) {
        if (!worker->busy) {
            pthread_cond_wait(&worker->changed, &worker->lock);
            continue;
        }
        pthread_mutex_unlock(&worker->lock);
        worker->type->run(worker);
        pthread_mutex_lock(&worker->lock);
        worker->busy = false;
        pthread_cond_broadcast(&worker->changed);
    }

    bool orphaned = worker->orphaned;
    pthread_mutex_unlock(&worker->lock);
    if (orphaned)
        worker->type->free(worker);
    return NULL;
}

int pj_worker_start(struct pj_worker *worker)
{
    const char *name = worker->type->thread_name;

    int err = worker->has_thread ? 0 : pj_thread_start(&worker->thread, name, serve, worker);
    if (err < 0)
        return err;

    worker->has_thread = true;
    worker->started_ns = pj_now_ns();
    pthread_mutex_lock(&worker->lock);
    worker->busy = true;
    pthread_mutex_unlock(&worker->lock);
    pthread_cond_broadcast(&worker->changed);
    return 0;
}

bool pj_worker_wait(struct pj_worker *worker, uint64_t patience_ns)
{
    struct timespec deadline = pj_timespec(worker->started_ns + patience_ns);

    pthread_mutex_lock(&worker->lock);
    for (int err = 0; worker->busy && err == 0;)
        err = pthread_cond_clockwait(&worker->changed, &worker->lock, CLOCK_MONOTONIC, &deadline);

    bool is_idle = !worker->busy;
    pthread_mutex_unlock(&worker->lock);
    return is_idle;
}

void pj_worker_free(struct pj_worker *worker)
{
    pj_worker_wait(worker, EXIT_PATIENCE_NS);
    pthread_mutex_lock(&worker->lock);

    bool orphaned = worker->orphaned = worker->busy;
    if (orphaned)
        pthread_detach(worker->thread);
    worker->stopping = true;
    pthread_cond_broadcast(&worker->changed);
    pthread_mutex_unlock(&worker->lock);
    if (orphaned)
        return;

    if (worker->has_thread)
        pthread_join(worker->thread, NULL);
    worker->type->free(worker);
}
