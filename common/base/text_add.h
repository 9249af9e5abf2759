/* text_append without the cost of formatting. */
#pragma once
#include <stdint.h>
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

/* The eight digits of a number below 10^8, the first in the lowest byte: halves, quarters and
 * eighths are each split in one step. */
static inline uint64_t eight_digits(uint64_t number)
{
    uint64_t halves = number / 10000 | number % 10000 << 32;
    uint64_t hundreds = halves * 10486 >> 20 & 0x7f0000007f;
    uint64_t quarters = hundreds | (halves - 100 * hundreds) << 16;
    uint64_t tens = quarters * 103 >> 10 & 0xf000f000f000f;
    return tens | (quarters - 10 * tens) << 8;
}

/* Needs room for 20 bytes. Writes no NUL, and returns the digits' end. */
static inline char *decimal_digits(char *into, uint64_t number)
{
    enum { GROUP = 100000000 };
    uint64_t digits = eight_digits(number % GROUP);
    int zeros = 0;
    if (number >= GROUP)
        into = decimal_digits(into, number / GROUP);
    else
        zeros = number ? __builtin_ctzll(digits) / 8 : 7;
    digits = (digits | 0x3030303030303030) >> 8 * zeros;
    memcpy(into, &digits, sizeof digits);
    return into + 8 - zeros;
}

static inline void text_add_number(char **text, uint64_t number)
{
    char *end = decimal_digits(arraddnptr(*text, 21), number);
    *end = 0;
    stbds_header(*text)->length = (size_t)(end - *text);
}
