/* Reading files whose paths came from a target. */
#pragma once
#include <stddef.h>
#include <stdint.h>

/* `found` was opened with O_PATH, or is -1, and stays the caller's. */

/* Opens it for reading. It gives -1 for a device or a pipe, whose opening could block or have an
 * effect. */
int file_open_if_regular(int found);

/* A growing array of heap texts: the first `most` names in that folder that end so. */
char **folder_list(int found, const char *ending, size_t most);

/* These give 0 on failure. */
uint64_t file_size(int fd);
size_t file_read_at(int fd, uint64_t offset, void *into, size_t size);
