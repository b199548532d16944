/* collectd's plugin API. Its config.h defines PACKAGE_NAME and the like, so no file that includes
 * this may include ours. */
#pragma once

#include <collectd/core/daemon/collectd.h>
#include <collectd/core/daemon/plugin.h>

#define PJ_PLUGIN "perfjoule"
#define PJ_PREFIX PJ_PLUGIN " plugin: "
