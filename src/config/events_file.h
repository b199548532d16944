/* SPDX-License-Identifier: MIT */
/* Reads the JSON of cAdvisor's --perf_events_config, as lines of Events and UncoreEvents. */
#pragma once

#include "config/setters.h"

/* Appends to the two lists. Returns 0, or -errno with a text that names the file and the entry. */
int pj_events_file_read(const char *path, struct pj_option_lines *core,
                        struct pj_option_lines *uncore, struct pj_error *error);

/* The same for the file's text. */
int pj_events_file_parse(const char *text, struct pj_option_lines *core,
                         struct pj_option_lines *uncore, struct pj_error *error);
