/* A whole file, to be read as memory. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"

/* Zero it, and declare it AUTO(mapped_file_release). */
struct mapped_file {
    const uint8_t *data;
    size_t size;
};

/* Fails for all but a regular file that is not empty. The error does not name the path. */
bool mapped_file_open(struct mapped_file *file, const char *path, struct error *err);
void mapped_file_release(struct mapped_file *file);
