/* SPDX-License-Identifier: MIT */
/* Where the API server is, how we prove who we are, and what its refusals mean to an operator. */
#pragma once

#include "base/http.h"
#include "config/options.h"

/* It points to nothing, so that a worker can have a copy. An empty file name is none. */
struct pj_api_server {
    char url[NAME_MAX + 1], node[NAME_MAX + 1];
    char token_file[PATH_MAX], ca_file[PATH_MAX];
};

/* From the options, or else as a pod finds it. Returns 0, or -errno with the remedy. */
int pj_api_server_find(const struct pj_options *options, struct pj_api_server *server,
                       struct pj_error *error);

/* Reads the token, and gets `request.url`, which is a path and a query. This can block. Returns 0
 * after a 200, and -ESTALE if the resource version is one to forget. Else it returns the error of
 * `take`, or another with the cause and the remedy. */
int pj_api_server_get(const struct pj_api_server *server, struct pj_http_request request,
                      uint64_t *retry_after_ns, struct pj_error *error);
