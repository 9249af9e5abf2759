#pragma once
#include <stdio.h>

#include "capture/snapshot.h"

struct snapshot_style {
    bool colour;
    bool every_frame; /* otherwise runs of unnamed native frames, and recursion, are folded */
};

/* Findings first, then the threads, folded by stack, the interesting ones first. */
void snapshot_print(const struct snapshot *snapshot, struct snapshot_style style, FILE *out);

/* Appends a frame as source would have it: "Shop.Cart<int>.Add(string item)  Cart.cs:12". */
void frame_describe(const struct tables *tables, uint32_t frame, char **text);
