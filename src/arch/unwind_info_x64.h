#pragma once
#include "arch/unwind_rule.h"
#include "base/memory.h"

/* The rule of a managed function `offset` bytes in, outside its epilogs. */
struct unwind_rule unwind_info_rule(struct memory *memory, uint64_t unwind_info, uint64_t offset);
