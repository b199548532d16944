/* SPDX-License-Identifier: MIT */
/* Listen: the sink that serves each sweep to Prometheus. */
#pragma once

#include "store/sink.h"

extern const struct pj_sink_type pj_endpoint_sink;
