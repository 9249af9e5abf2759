/* A target can have more threads than we may have open files. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

/* Lifts our limit as far as is allowed. */
void descriptors_raise_limit(void);

/* For a child, which should inherit the limit that we were given. */
void descriptors_restore_limit(void);

/* Makes room for about so many more. The kernel takes milliseconds to do that by itself, each time
 * that their number doubles, once we have a second thread. */
void descriptors_reserve(size_t count);

/* Whether enough are left for files that are opened, read and closed. */
bool descriptor_may_stay_open(int fd);
