#include "cli/cli.h"

#include <stdarg.h>

enum exit_status usage_error(struct error *err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->message, sizeof err->message, format, arguments);
    va_end(arguments);
    return EXIT_USAGE;
}
