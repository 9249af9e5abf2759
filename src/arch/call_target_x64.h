#pragma once
#include "base/memory.h"

/* Where the call that ends at `address` leads, past any entry of a procedure linkage table. 0 if
 * there is no call, or if its target was in a register. */
uint64_t call_target(struct memory *memory, uint64_t address);
