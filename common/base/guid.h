#pragma once
#include <stdbool.h>
#include <stdint.h>

struct guid {
    uint32_t first;
    uint16_t second, third;
    uint64_t rest; /* as it lies in memory */
};

#define GUID(first, second, third, rest)                                                           \
    ((struct guid){first, second, third, __builtin_bswap64(UINT64_C(rest))})

enum { GUID_TEXT_SIZE = 37 };

/* In either letter case, with or without braces. */
bool guid_parse(const char *text, struct guid *guid);

/* In upper case, without braces. */
void guid_format(const struct guid *guid, char text[GUID_TEXT_SIZE]);
