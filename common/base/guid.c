#include "base/guid.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

bool guid_parse(const char *text, struct guid *guid)
{
    static const char shape[] = "xxxxxxxx-xxxx-xxxx-xxxx-xxxxxxxxxxxx";
    bool has_braces = *text == '{';
    text += has_braces;
    for (size_t i = 0; shape[i]; i++)
        if (shape[i] == '-' ? text[i] != '-' : !isxdigit((unsigned char)text[i]))
            return false;
    if (strcmp(text + strlen(shape), has_braces ? "}" : "") != 0)
        return false;
    uint64_t rest = strtoull(text + 19, NULL, 16) << 48 | strtoull(text + 24, NULL, 16);
    *guid = (struct guid){(uint32_t)strtoul(text, NULL, 16), (uint16_t)strtoul(text + 9, NULL, 16),
                          (uint16_t)strtoul(text + 14, NULL, 16), __builtin_bswap64(rest)};
    return true;
}

void guid_format(const struct guid *guid, char text[GUID_TEXT_SIZE])
{
    uint64_t rest = __builtin_bswap64(guid->rest);
    snprintf(text, GUID_TEXT_SIZE, "%08X-%04X-%04X-%04X-%012" PRIX64, guid->first, guid->second,
             guid->third, (uint16_t)(rest >> 48), rest & UINT64_MAX >> 16);
}
