#pragma once
#include <stdint.h>

#include "base/error.h"

/* A regular file's bytes as a growing array, with a NUL beyond its length; NULL on failure, which a
 * file of over `limit` bytes is. Takes `fd`, which may be -1 with errno set. */
uint8_t *whole_file_from(int fd, uint64_t limit, struct error *err);
uint8_t *whole_file(const char *path, uint64_t limit, struct error *err);
