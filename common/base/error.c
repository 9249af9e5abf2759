#include "base/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void compose(struct error *err, const char *cause, const char *format, va_list arguments)
{
    vsnprintf(err->message, sizeof err->message, format, arguments);
    size_t used = strlen(err->message);
    if (cause)
        snprintf(err->message + used, sizeof err->message - used, ": %s", cause);
}

bool error_set(struct error *err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    compose(err, NULL, format, arguments);
    va_end(arguments);
    return false;
}

bool error_errno(struct error *err, const char *format, ...)
{
    int cause = errno;
    va_list arguments;
    va_start(arguments, format);
    compose(err, strerror(cause), format, arguments);
    va_end(arguments);
    errno = cause;
    return false;
}

bool error_wrap(struct error *err, const char *format, ...)
{
    struct error cause = *err;
    va_list arguments;
    va_start(arguments, format);
    compose(err, cause.message, format, arguments);
    va_end(arguments);
    return false;
}
