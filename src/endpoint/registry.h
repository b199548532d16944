/* SPDX-License-Identifier: MIT */
/* The series that are served, and their numbers. A series is known by its labels: a workload whose
 * labels change begins new series, at 0, so nothing is counted twice. It has no lock, and no clock.
 */
#pragma once

#include "config/options.h"
#include "endpoint/page.h"

struct pj_registry;

/* `options` must outlive it, and it must outlive its pages. Returns NULL without memory. */
struct pj_registry *pj_registry_new(const struct pj_options *options);
void pj_registry_free(struct pj_registry *registry);

/* Returns 0, or -ENOMEM if some of the report's values are lost. */
int pj_registry_add(struct pj_registry *registry, const struct pj_report *report,
                    const struct pj_snapshot *snapshot);

/* Forgets the subjects that ended by `done_ns`. Of those that ended later it keeps MaxCgroups, and
 * returns how many more it had to forget. */
size_t pj_registry_forget(struct pj_registry *registry, uint64_t done_ns);

/* NULL without memory. */
struct pj_page *pj_registry_make_page(struct pj_registry *registry);
