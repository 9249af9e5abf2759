/* The new lines of a file, through rotation and truncation. */
#pragma once
#include "base/error.h"
#include "util/lines.h"

struct log_file;

/* The file need not exist yet, but its folder must. NULL on failure. `path` stays the caller's. */
struct log_file *log_file_open(const char *path, struct error *err);
void log_file_close(struct log_file *log);

/* Sends what has been added, until `deadline`. Returns how many bytes it gave up on, having fallen
 * too far behind. */
uint64_t log_file_read(struct log_file *log, uint64_t deadline, struct line_sink *sink);

/* The errno for which the path cannot be read now, or 0. */
int log_file_trouble(const struct log_file *log);
