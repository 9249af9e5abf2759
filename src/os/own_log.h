/* The log of a recorder in the background, which is its standard output and error. */
#pragma once
#include <stdint.h>

/* If the log is nearing `limit` bytes, drops its older part, and says so in it. */
void own_log_trim(uint64_t limit);
