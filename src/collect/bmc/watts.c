/* SPDX-License-Identifier: MIT */
#include "collect/bmc/watts.h"

#include "base/name.h"
#include "base/text.h"

#include <fnmatch.h>
#include <math.h>
#include <string.h>

/* Of each table, the first that is above 0 counts. Vendors leave the standard's fields at 0. */
static const char *const chassis_fields[] = {
    "PowerWatts/Reading",
    "PowerConsumedWatts",
    "Oem/ts_fujitsu/ChassisPowerConsumption/CurrentPowerConsumptionW",
    "Oem/Public/TotalPower", /* Inspur */
    NULL,
};

static const char *const supply_fields[] = {
    "InputPowerWatts/Reading",
    "InputPowerWatts",
    "PowerInputWatts",
    "Oem/Huawei/PowerInputWatts",
    NULL,
};

/* NVIDIA's DGX, Cray's EX, and OpenBMC's usual name. */
#define WHOLE_SENSORS "@(PWR_SYSTEM|ChassisVoltageRegulator0InputPower|?(power_)total?(_)power)"
#define POWER_SENSORS "*@(pow|pwr|watt)*"
#define SUBSYSTEMS "*@(cpu|processor|memory|gpu|accelerator|fan|storage|sub?([- ])system)*"
#define SUPPLIES "*@(psu|supply)*"

static bool matches(const char *pattern, const char *text)
{
    return fnmatch(pattern, text, FNM_EXTMATCH | FNM_CASEFOLD) == 0;
}

const json_t *pj_redfish_at(const json_t *resource, const char *path)
{
    char keys[2 * PJ_NAME_SIZE], *rest = NULL;

    pj_format(keys, sizeof keys, "%s", path);
    for (char *key = strtok_r(keys, "/", &rest); key; key = strtok_r(NULL, "/", &rest)) {
        uint64_t index;

        if (json_is_array(resource) && pj_parse_u64(key, &index) == 0)
            resource = json_array_get(resource, index);
        else
            resource = json_object_get(resource, key);
    }
    return resource;
}

/* Some BMCs give numbers as strings. */
static double number_of(const json_t *json)
{
    double number = json_is_number(json) ? json_number_value(json) : NAN;

    if (json_is_string(json) && pj_parse_double(json_string_value(json), &number) < 0)
        return NAN;
    return number;
}

/* `watts` is what has been found so far. */
static double first_above_0(double watts, const json_t *resource, const char *const *fields)
{
    for (; *fields && !(watts > 0); fields++)
        watts = fmax(watts, number_of(pj_redfish_at(resource, *fields)));
    return watts;
}

static bool is_part(const json_t *control, const char *pattern)
{
    const char *context = pj_json_member(control, "PhysicalContext");
    char words[2 * 100];

    pj_format(words, sizeof words, "%.99s %.99s", context, pj_json_member(control, "Name"));
    return strcmp(context, "Chassis") != 0 && matches(pattern, words);
}

/* The members of PowerControl overlap, so only one is ever used. A sole supply feeds it all. */
static const json_t *whole_control(const json_t *controls)
{
    const json_t *whole = json_is_object(controls) ? controls : NULL, *control;
    size_t i;

    json_array_foreach(controls, i, control) {
        if (strcmp(pj_json_member(control, "PhysicalContext"), "Chassis") == 0)
            return control;
        if (!whole && !is_part(control, SUBSYSTEMS) &&
            (!is_part(control, SUPPLIES) || json_array_size(controls) == 1))
            whole = control;
    }
    return whole;
}

static bool is_power_sensor(const json_t *resource)
{
    const char *unit = pj_json_member(resource, "ReadingUnits");

    if (unit[0])
        return matches("W?(att?(s))", unit);
    return strcmp(pj_json_member(resource, "ReadingType"), "Power") == 0;
}

double pj_redfish_watts(const json_t *resource)
{
    if (!json_is_object(resource))
        return number_of(resource);
    if (is_power_sensor(resource))
        return number_of(json_object_get(resource, "Reading"));

    const json_t *control = whole_control(json_object_get(resource, "PowerControl"));
    return first_above_0(first_above_0(NAN, control, chassis_fields), resource, chassis_fields);
}

double pj_supply_watts(const json_t *supply, const json_t *metrics)
{
    const char *state = pj_json_member(json_object_get(supply, "Status"), "State");
    double watts = first_above_0(first_above_0(NAN, metrics, supply_fields), supply, supply_fields);

    if (isnan(watts) && pj_list_has("Absent,Disabled,StandbyOffline,UnavailableOffline", state))
        return 0;
    return watts;
}

bool pj_supply_is_shared(const json_t *supply)
{
    const json_t *item;
    size_t i, n_systems = 0;

    json_array_foreach(json_object_get(supply, "RelatedItem"), i, item)
        n_systems += matches("*/Systems/+([!/])?(/)", pj_json_member(item, "@odata.id"));
    return n_systems > 1 || json_array_size(pj_redfish_at(supply, "Links/PoweringChassis")) > 1;
}

bool pj_sensor_may_be_power(const char *id)
{
    return matches(POWER_SENSORS, id);
}

bool pj_sensor_is_whole(const char *id, const json_t *sensor)
{
    return matches(WHOLE_SENSORS, id) ||
           strcmp(pj_json_member(sensor, "PhysicalContext"), "Chassis") == 0;
}
