/* SPDX-License-Identifier: MIT */
#include "schema/domain.h"

#include <string.h>

const struct pj_domain pj_domains[] = {
    [PJ_PACKAGE] = {"package", "platform", .shared_by = PJ_BY_CPU_WORK,
                    .sensor = "a socket's sensor"},
    [PJ_DRAM] = {"dram", "platform", .shared_by = PJ_BY_MEMORY_TRAFFIC,
                 .sensor = "the memory's sensor"},
    [PJ_ESTIMATED] = {"estimated", "platform", .shared_by = PJ_BY_CPU_WORK, .is_estimate = true,
                      .sensor = "the estimate was off, or the host's load"},
    [PJ_REST] = {"rest", "platform", .place = PJ_PLACE_HOST, .shared_by = PJ_BY_OTHER_JOULES,
                 .sensor = "the platform's meter or BMC"},
    [PJ_ACCELERATOR] = {"accelerator", "platform", .place = PJ_PLACE_DEVICE,
                        .shared_by = PJ_BY_DEVICE_USE, .sensor = "a GPU"},
    [PJ_CORES] = {"cores", "package", .shared_by = PJ_NOT_SHARED},
    [PJ_GPU] = {"gpu", "package", .shared_by = PJ_NOT_SHARED},
    [PJ_PLATFORM] = {"platform", "", .place = PJ_PLACE_HOST},
};

enum pj_domain_id pj_domain_find(const char *name)
{
    for (enum pj_domain_id domain = 0; domain < PJ_N_DOMAIN_IDS; domain++) {
        if (strcmp(pj_domains[domain].name, name) == 0)
            return domain;
    }
    return PJ_NO_DOMAIN;
}
