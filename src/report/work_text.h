/* The summary's split of CPU time, by whose work it was. */
#pragma once
#include <stdio.h>

#include "capture/capture.h"

/* Also names up to `rows` of the methods that were compiled, if the JIT's share is large. */
void work_print_split(const struct capture *capture, size_t rows, FILE *out);
