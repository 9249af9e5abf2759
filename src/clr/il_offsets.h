/* From an instruction of compiled code to its place in the method's IL. */
#pragma once
#include "clr/clr.h"

/* False if the compiler kept no debug information, or ties the instruction to no statement. */
bool il_offset_at(const struct clr *clr, struct memory *memory, const struct managed_code *code,
                  uint64_t address, uint32_t *il_offset);
