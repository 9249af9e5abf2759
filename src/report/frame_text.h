#pragma once
#include "capture/tables.h"

/* Appends a frame as source would have it: "Shop.Cart<int>.Add(string item)  Cart.cs:12". */
void frame_describe(const struct tables *tables, uint32_t id, char **text);

/* Appends the line that a listing of `frames` has for the one at `at`, and returns how many frames
 * it stands for: with `folding`, a run of unnamed native frames or of recursion takes one line. */
size_t frames_describe(const struct tables *tables, const uint32_t *frames, size_t at, bool folding,
                       char **line, bool *application);
