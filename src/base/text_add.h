/* text_append without the cost of formatting. */
#pragma once
#include <string.h>

#include "base/alloc.h"

static inline void text_add_part(char **text, const char *part, size_t length)
{
    *(char *)mempcpy(arraddnptr(*text, length + 1), part, length) = 0;
    (void)arrpop(*text);
}

static inline void text_add(char **text, const char *part)
{
    text_add_part(text, part, strlen(part));
}
