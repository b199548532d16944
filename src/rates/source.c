/* SPDX-License-Identifier: MIT */
#include "rates/source.h"

#include "base/cleanup.h"
#include "base/text.h"

#include <iconv.h>
#include <sha2.h>
#include <string.h>

#define MAX_MEGABYTES 128
#define MAX_BYTES ((size_t)MAX_MEGABYTES << 20)

/* Excel's "Unicode text" is UTF-16, and so is what PowerShell redirects. */
static int from_utf16(char **text, size_t size)
{
    size_t room = 2 * size;
    PJ_AUTO_FREE char *converted = calloc(1, room + 1);
    char *in = *text, *out = converted;

    if (!converted)
        return -ENOMEM;

    iconv_t converter = iconv_open("UTF-8", "UTF-16");
    if ((intptr_t)converter == -1)
        return -EINVAL;

    size_t result = iconv(converter, &in, &size, &out, &room);
    iconv_close(converter);
    if (result == (size_t)-1)
        return -EILSEQ;

    free(*text);
    *text = PJ_TAKE(converted);
    return 0;
}

static int decode(char **text, size_t size)
{
    if (pj_skip_prefix(*text, "\xff\xfe") || pj_skip_prefix(*text, "\xfe\xff"))
        return from_utf16(text, size);
    return strlen(*text) == size ? 0 : -EILSEQ;
}

int pj_source_load(const char *path, char **text, char sha256[PJ_SHA256_SIZE],
                   struct pj_error *error)
{
    PJ_AUTO_FREE char *bytes = calloc(1, MAX_BYTES + 2);
    if (!bytes)
        return PJ_NO_MEMORY(error);

    PJ_AUTO(fclose) FILE *file = fopen(path, "re");
    if (!file)
        return PJ_FAIL(error, -EIO, "%s", pj_strerror(-errno));

    size_t size = fread(bytes, 1, MAX_BYTES + 1, file);
    if (ferror(file))
        return PJ_FAIL(error, -EIO, "%s", pj_strerror(-errno));
    if (size > MAX_BYTES)
        return PJ_FAIL(error, -EFBIG,
                       "it is larger than %d MiB. Cut it down to the months that you bill",
                       MAX_MEGABYTES);

    SHA256Data((const uint8_t *)bytes, size, sha256);
    if (decode(&bytes, size) < 0)
        return PJ_FAIL(error, -EILSEQ, "it is not text. Unpack it, or save it as CSV");

    *text = PJ_TAKE(bytes);
    return 0;
}
