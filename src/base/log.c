#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#define MAX_FAULT_REPORTS 5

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

void pj_fault_raise(struct pj_fault *fault, const struct pj_log *log, const char *format, ...)
{
    va_list arguments;

    if (fault->standing)
        return;
    fault->standing = true;
    if (fault->times == MAX_FAULT_REPORTS)
        return;

    bool last = ++fault->times == MAX_FAULT_REPORTS;
    va_start(arguments, format);
    emit(log, PJ_WARNING, last ? " (this keeps recurring and will not be logged again)" : "",
         format, arguments);
    va_end(arguments);
}

void pj_fault_clear(struct pj_fault *fault, const struct pj_log *log, const char *format, ...)
{
    va_list arguments;

    if (!fault->standing)
        return;
    fault->standing = false;
    if (fault->times == MAX_FAULT_REPORTS)
        return;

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
    const char *text = strerrordesc_np(-err);

    return text ? text : "Unknown error";
}
