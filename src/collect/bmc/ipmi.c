/* SPDX-License-Identifier: MIT */
/* DCMI's Get Power Reading, through the kernel's IPMI driver. */
#include "collect/bmc/protocol.h"

#include "base/cleanup.h"
#include "base/clock.h"
#include "base/text.h"

#include <fcntl.h>
#include <linux/ipmi.h>
#include <poll.h>
#include <sys/ioctl.h>

#define NETFN_GROUP_EXTENSION 0x2c
#define GET_POWER_READING 0x02
#define DCMI_GROUP 0xdc
#define SYSTEM_POWER_STATISTICS 0x01

#define PATIENCE_MS 10000 /* the driver gives up sooner, and says so */
#define UNSUPPORTED_NS (600 * PJ_SECOND)

static int send_request(int fd, long serial)
{
    struct ipmi_system_interface_addr bmc = {IPMI_SYSTEM_INTERFACE_ADDR_TYPE, IPMI_BMC_CHANNEL, 0};
    unsigned char data[] = {DCMI_GROUP, SYSTEM_POWER_STATISTICS, 0, 0};
    struct ipmi_req request = {(unsigned char *)&bmc,
                               sizeof bmc,
                               serial,
                               {NETFN_GROUP_EXTENSION, GET_POWER_READING, sizeof data, data}};

    return ioctl(fd, IPMICTL_SEND_COMMAND, &request) < 0 ? -errno : 0;
}

/* Returns the reply's length, or -errno. */
static int await_reply(int fd, const struct pj_bmc_query *query, unsigned char *reply)
{
    struct pollfd ready[] = {{fd, POLLIN, 0}, {query->stop_fd, POLLIN, 0}};
    struct ipmi_addr sender;
    struct ipmi_recv message = {.addr = (unsigned char *)&sender,
                                .addr_len = sizeof sender,
                                .msg = {.data = reply, .data_len = IPMI_MAX_MSG_LENGTH}};

    int count = poll(ready, PJ_LENGTH(ready), PATIENCE_MS);
    if (count < 0)
        return -errno;
    if (count == 0 || ready[1].revents)
        return -ETIMEDOUT;
    if (ioctl(fd, IPMICTL_RECEIVE_MSG_TRUNC, &message) < 0)
        return -errno;
    if (message.msgid != query->serial || message.msg.data_len == 0)
        return -EBADMSG;
    return message.msg.data_len;
}

/* The device is opened for each reading, so that its driver can be unloaded, and so that a reply
 * that comes too late is dropped. The flag that says that readings are active is not looked at:
 * some BMCs leave it clear. */
int pj_ipmi_read(struct pj_bmc_query *query)
{
    unsigned char reply[IPMI_MAX_MSG_LENGTH] = {0};

    pj_format(query->where, sizeof query->where, "IPMI's DCMI at " PJ_IPMI_DEVICE);

    PJ_AUTO_CLOSE int fd = open(PJ_IPMI_DEVICE, O_RDWR | O_CLOEXEC | O_NOCTTY | O_NONBLOCK);
    int length = fd < 0 ? -errno : send_request(fd, ++query->serial);
    if (length == 0)
        length = await_reply(fd, query, reply);
    if (length < 0) {
        const char *remedy = "Check the BMC's health";

        if (length == -ENOENT)
            remedy = "Run `modprobe -a ipmi_si ipmi_devintf`";
        else if (fd < 0)
            remedy = "Run as root, with access to that device";
        return PJ_FAIL(&query->error, length, "%s. %s", pj_strerror(length), remedy);
    }

    if (reply[0] == IPMI_INVALID_COMMAND_ERR) {
        query->retry_after_ns = UNSUPPORTED_NS;
        return PJ_FAIL(&query->error, -EOPNOTSUPP,
                       "this BMC does not have DCMI's power reading. Try RedfishURL");
    }
    if (reply[0] != IPMI_CC_NO_ERROR || length < 4 || reply[1] != DCMI_GROUP)
        return PJ_FAIL(&query->error, -EIO,
                       "it answers with code 0x%02x and %d bytes. Compare `ipmitool dcmi power "
                       "reading`",
                       reply[0], length);

    query->watts = reply[2] | reply[3] << 8;
    return 0;
}
