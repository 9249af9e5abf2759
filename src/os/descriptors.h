/* A target can have more threads than we may have open files. */
#pragma once
#include <stdbool.h>

/* Lifts our limit as far as is allowed. */
void descriptors_raise_limit(void);

/* For a child, which should inherit the limit that we were given. */
void descriptors_restore_limit(void);

/* Whether enough are left for files that are opened, read and closed. */
bool descriptor_may_stay_open(int fd);
