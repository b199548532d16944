/* SPDX-License-Identifier: MIT */
#include "collect/bmc/chassis.h"

#include "base/text.h"

#include <fnmatch.h>
#include <string.h>

#define SERVERS "RackMount,StandAlone"
#define NOT_MACHINES                                                                               \
    "Rack,Row,Pod,Shelf,Zone,Card,Component,Module,Expansion,Sidecar,StorageEnclosure,"            \
    "IPBasedDrive,RackGroup,HeatExchanger,ImmersionTank,PowerStrip"
#define MAIN_BOARDS "@(base|main|mother|system)?([-_ ])board"

const char *pj_redfish_link(const json_t *resource, const char *key)
{
    if (key)
        resource = json_object_get(resource, key);
    return json_string_value(json_object_get(resource, "@odata.id"));
}

static const json_t *related(const json_t *chassis, const char *key)
{
    return json_object_get(json_object_get(chassis, "Links"), key);
}

/* NVIDIA's GB200 calls its node a shelf, and Intel calls a main board a card. */
static bool is_node_by_another_name(const json_t *chassis, const char *type)
{
    if (json_array_size(related(chassis, "ComputerSystems")) != 1)
        return false;
    if (strcmp(type, "Card") == 0)
        return fnmatch(MAIN_BOARDS, pj_json_member(chassis, "Id"), FNM_EXTMATCH | FNM_CASEFOLD) ==
               0;
    return strcmp(type, "Shelf") == 0;
}

enum pj_chassis_rank pj_chassis_rank(const json_t *chassis)
{
    bool has_several_systems = json_array_size(related(chassis, "ComputerSystems")) > 1;
    const char *type = pj_json_member(chassis, "ChassisType");

    if (pj_list_has("Blade,Sled,Cartridge", type))
        return PJ_CHASSIS_BLADE;
    if (pj_list_has(SERVERS, type))
        return has_several_systems ? PJ_CHASSIS_OTHER : PJ_CHASSIS_SERVER;
    if (is_node_by_another_name(chassis, type))
        return PJ_CHASSIS_MISNAMED;
    return pj_list_has(NOT_MACHINES, type) || has_several_systems ? PJ_CHASSIS_NOT_A_MACHINE
                                                                  : PJ_CHASSIS_OTHER;
}

bool pj_chassis_has_meter(const json_t *chassis)
{
    return pj_redfish_link(chassis, "EnvironmentMetrics") || pj_redfish_link(chassis, "Power");
}

bool pj_chassis_stands_alone(const json_t *chassis)
{
    const json_t *feeder;
    size_t i;

    json_array_foreach(related(chassis, "PoweredBy"), i, feeder) {
        if (!strstr(pj_json_member(feeder, "@odata.id"), pj_json_member(chassis, "@odata.id")))
            return false;
    }
    return pj_chassis_rank(chassis) == PJ_CHASSIS_SERVER && !related(chassis, "ContainedBy");
}

/* A slash at the end makes no difference. */
static bool is_same_link(const char *a, const char *b)
{
    if (!a || !b)
        return false;

    size_t length = strlen(a);
    if (length > 0 && a[length - 1] == '/')
        length--;
    return length > 0 && strncmp(a, b, length) == 0 && (!b[length] || strcmp(b + length, "/") == 0);
}

bool pj_chassis_contains(const json_t *outer, const json_t *inner)
{
    const json_t *member;
    size_t i;

    json_array_foreach(related(outer, "Contains"), i, member) {
        if (is_same_link(pj_redfish_link(member, NULL), pj_redfish_link(inner, NULL)))
            return true;
    }
    return is_same_link(pj_redfish_link(json_object_get(inner, "Links"), "ContainedBy"),
                        pj_redfish_link(outer, NULL));
}
