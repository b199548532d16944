#include "event/pfm.h"

#include "base/text.h"
#include "event/syntax.h"

#include <errno.h>
#include <linux/perf_event.h>
#include <string.h>

/* After the kernel's header, or libpfm4 declares its own copy of perf_event_attr. */
#include <perfmon/pfmlib_perf_event.h>

static int encode(const char *name, struct perf_event_attr *attr)
{
    pfm_perf_encode_arg_t argument = {.attr = attr, .size = sizeof argument};

    *attr = (struct perf_event_attr){0};
    return pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &argument);
}

int pj_pfm_encode(const char *name, struct pj_code *code, bool *whole_family,
                  struct pj_error *error)
{
    const char *event = strstr(name, "::");
    struct perf_event_attr attr;

    /* Never pfm_terminate(): another plugin may be using the library. */
    int status = pfm_initialize();
    if (status != PFM_SUCCESS)
        return PJ_FAIL(error, -ENOENT, "libpfm4 does not work here: %s", pfm_strerror(status));

    *whole_family = !event;
    status = encode(name, &attr);

    /* libpfm4 knows boxes only: skx_unc_imc0, but no skx_unc_imc. */
    if (status == PFM_ERR_NOTFOUND && event) {
        char first_box[PJ_SPELLING_SIZE + 1];

        pj_format(first_box, sizeof first_box, "%.*s0%s", (int)(event - name), name, event);
        status = encode(first_box, &attr);
        *whole_family = true;
    }

    if (status == PFM_ERR_NOTFOUND)
        return PJ_FAIL(error, -ENOENT,
                       "neither perf, sysfs nor libpfm4 knows that name on this host: check its "
                       "spelling against `perf list`, or give its raw code");
    if (status != PFM_SUCCESS)
        return PJ_FAIL(error, -EINVAL, "libpfm4 cannot encode it: %s", pfm_strerror(status));

    /* The rest is left behind: libpfm4 sets exclude_guest, which would hide a VM's work. */
    code->type = attr.type;
    code->config[0] = attr.config;
    code->config[1] = attr.config1;
    code->config[2] = attr.config2;
    if (attr.exclude_user != attr.exclude_kernel) {
        code->exclude_user = attr.exclude_user;
        code->exclude_kernel = attr.exclude_kernel;
    }
    return 0;
}
