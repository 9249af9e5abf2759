/* Durations, sizes and counts as users type and read them. */
#pragma once
#include <stdint.h>

#include "base/error.h"

#define MICROSECOND UINT64_C(1000)
#define MILLISECOND UINT64_C(1000000)
#define SECOND UINT64_C(1000000000)

#define KILOBYTE UINT64_C(1024)
#define MEGABYTE (1024 * KILOBYTE)

/* "500us", "10ms", "1.5s", "5m" or "1h", in any letter case. */
bool duration_parse(const char *text, uint64_t *ns, struct error *err);

/* "512KB", "250MB" or "1.5GB", in any letter case. Each unit is 1024 of the one before. */
bool size_parse(const char *text, uint64_t *bytes, struct error *err);

/* A whole number from 1 up. */
bool count_parse(const char *text, uint64_t *count, struct error *err);

struct short_text {
    char text[32];
};

/* Such as "250 us", "10 ms" or "2.5 s". */
struct short_text duration_format(uint64_t ns);

/* Such as "512 KB" or "2.5 GB". */
struct short_text size_format(uint64_t bytes);
