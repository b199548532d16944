/* SPDX-License-Identifier: MIT */
#include "base/log.h"

#include "base/clock.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define MAX_FAULT_REPORTS 5
#define SETTLED_NS (50 * PJ_SECOND)

void pj_printable(char *buffer, size_t size, const char *text)
{
    size_t length = 0;

    for (; *text && length + sizeof "\\xNN" <= size; text++) {
        if (*text >= ' ' && *text <= '~')
            buffer[length++] = *text;
        else
            length +=
                (size_t)snprintf(buffer + length, size - length, "\\x%02x", (unsigned char)*text);
    }
    buffer[length] = '\0';
}

__attribute__((format(printf, 4, 0))) static void emit(const struct pj_log *log,
                                                       enum pj_level level, const char *postscript,
                                                       const char *format, va_list arguments)
{
    char raw[PJ_MESSAGE_SIZE];
    char line[PJ_MESSAGE_SIZE];

    /* Messages quote cgroup names, which must not forge a line or drive a terminal. */
    vsnprintf(raw, sizeof raw, format, arguments);
    pj_printable(line, sizeof line - strlen(postscript), raw);
    memcpy(line + strlen(line), postscript, strlen(postscript) + 1);
    log->sink(log->context, level, line);
}

void pj_log(const struct pj_log *log, enum pj_level level, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    emit(log, level, "", format, arguments);
    va_end(arguments);
}

static void set_standing(struct pj_fault *fault, bool standing)
{
    uint64_t now_ns = pj_now_ns();

    if (now_ns - fault->changed_ns >= SETTLED_NS)
        fault->times = 0;
    if (standing != fault->standing)
        fault->changed_ns = now_ns;
    fault->standing = standing;
}

void pj_fault_raise(struct pj_fault *fault, const struct pj_log *log, const char *format, ...)
{
    va_list arguments;

    if (fault->announced)
        return;
    set_standing(fault, true);
    if (fault->times == MAX_FAULT_REPORTS)
        return;

    bool last = ++fault->times == MAX_FAULT_REPORTS;
    fault->announced = !last;
    va_start(arguments, format);
    emit(log, PJ_WARNING,
         last ? " (this keeps recurring and will not be logged again until it lasts or has paused "
                "for a minute)"
              : "",
         format, arguments);
    va_end(arguments);
}

void pj_fault_clear(struct pj_fault *fault, const struct pj_log *log, const char *format, ...)
{
    va_list arguments;

    if (!fault->standing)
        return;
    set_standing(fault, false);
    if (!fault->announced)
        return;

    fault->announced = false;
    va_start(arguments, format);
    emit(log, PJ_INFO, "", format, arguments);
    va_end(arguments);
}

void pj_error_set(struct pj_error *error, const char *format, ...)
{
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
}

const char *pj_strerror(int err)
{
    return strerrordesc_np(-err) ?: "Unknown error";
}
