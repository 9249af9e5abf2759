/* Which frames of a stack a short listing shows. */
#pragma once
#include "capture/tables.h"

/* A growing array with a flag for each of `frames`, which go from the leaf outwards. It keeps the
 * application's frames and what the innermost of them called. The leaf's surroundings are kept too,
 * unless the stack has such frames and `wait_is_known`, which then says all that the leaf would. */
bool *short_stack_choose(const struct tables *tables, const uint32_t *frames, bool wait_is_known);

/* Appends "[12 frames in libc.so.6, libcoreclr.so]" for frames that are left out. Without
 * `counted`, it gives no number. */
void short_stack_describe_gap(const struct tables *tables, const uint32_t *frames, size_t count,
                              bool counted, char **text);
