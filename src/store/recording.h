/* SPDX-License-Identifier: MIT */
/* What the writer and the reader of recordings agree on. docs/reference/recordings.md has the
 * format. */
#pragma once

#define PJ_RECORDING_FORMAT "perfjoule recording"
#define PJ_RECORDING_VERSION 1

/* How every recording begins. */
#define PJ_RECORDING_MAGIC "{\"format\":\"" PJ_RECORDING_FORMAT "\""

/* By enum pj_place, enum pj_driver and enum pj_figure. */
#define PJ_PLACE_WORDS "socket", "host", "device"
#define PJ_DRIVER_WORDS "nothing", "cpu_work", "memory_traffic", "other_joules", "device_use"
#define PJ_FIGURE_KEYS                                                                             \
    "memory_bytes", "read_bytes", "write_bytes", "reads", "writes", "cpu_some_us", "cpu_full_us",  \
        "memory_some_us", "memory_full_us", "io_some_us", "io_full_us", "periods",                 \
        "throttled_periods", "throttled_us", "outer_throttled_us"
