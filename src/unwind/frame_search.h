/* Finds the frame pointer of a blocked thread without stopping it.
 *
 * /proc gives such a thread's SP and PC alone. That is too little to leave a frame whose size
 * varies, by stackalloc or alloca, unless a callee has saved the frame pointer. The frame's unused
 * part is full of return addresses that earlier calls left, so a plausible one proves nothing. */
#pragma once
#include "unwind/walker.h"

/* The frame pointer of the frame at which walker_walk_exactly, on a live stack, got stuck. 0 if the
 * stack does not prove one. */
uint64_t frame_search(struct walker *walker);
