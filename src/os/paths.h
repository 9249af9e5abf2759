/* Questions about the paths that the user gives. */
#pragma once
#include <stdbool.h>

bool path_exists(const char *path);

/* Sets errno if it is not. */
bool path_is_readable(const char *path);

/* Does not wait, even for a pipe. -1, with errno set, on failure. */
int path_open_for_reading(const char *path);

/* These two give a heap text. */
char *absolute_path(const char *path);
char *path_folder(const char *path);
