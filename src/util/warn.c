#include "util/warn.h"

#include <stdarg.h>

#include "base/alloc.h"
#include "base/text.h"
#include "secrets/secrets.h"

void warn_user(const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    AUTO(heap_release) char *masked = secrets_mask(text);
    text_print(stderr, "clrlens: %s\n", masked ? masked : text);
}
