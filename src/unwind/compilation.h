/* Which method the JIT compiles in a stack. */
#pragma once
#include "unwind/sites.h"

/* If a growing array of frames, leaf first, ends inside the JIT, puts a FRAME_COMPILING into it. */
void compilation_add_frame(struct sites *sites, struct memory *stack, struct walked_frame **frames);
