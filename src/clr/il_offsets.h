/* From an instruction of compiled code to its place in the method's IL. */
#pragma once
#include "clr/clr.h"

/* False if the compiler kept no debug information, or ties the instruction to no statement. */
bool il_offset_at(const struct clr *clr, struct memory *memory, const struct managed_code *code,
                  uint64_t address, uint32_t *il_offset);

#define NO_IL_OFFSET UINT32_MAX

struct il_position {
    uint64_t method_desc;
    uint32_t il_offset; /* in that method, or NO_IL_OFFSET */
};

/* A growing array of the inlined methods that the instruction belongs to, innermost first. The JIT
 * records them only under DOTNET_RichDebugInfo=1. */
struct il_position *inlined_calls_at(const struct clr *clr, struct memory *memory,
                                     const struct managed_code *code, uint64_t address);
