/* Files and folders of this machine. */
#pragma once
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "base/files.h"

/* Opens a path with O_PATH, which has no effect whatever is there; -1 on failure. */
int path_resolve(const char *path);

bool path_is_regular_file(const char *path);

/* Visits all but the folders in a folder and below it. It does not enter links to folders. Fails if
 * the folder cannot be read, or has more than `most` entries. */
bool folder_walk(const char *folder, size_t most, void (*visit)(void *context, const char *path),
                 void *context, struct error *err);
