/* What the unwinder learns from x86-64 instructions themselves. */
#pragma once
#include "arch/registers_x64.h"
#include "arch/unwind_rule.h"
#include "base/memory.h"

/* Whether a call instruction ends at `address`. */
bool code_follows_call(struct memory *memory, uint64_t address);

/* Whether `address` starts the trampoline to which signal handlers return. */
bool code_returns_from_signal(struct memory *memory, uint64_t address);

/* Whether `address` is among the instructions after the clone system call that tell the new thread
 * from the old. glibc leaves them without unwind data. */
bool code_follows_clone(struct memory *memory, uint64_t address);

/* Reads the registers that the kernel saved in the signal frame at `sp`. */
bool signal_frame_read(struct memory *stack, uint64_t sp, struct registers *registers);

/* The bytes that a prolog reserves for locals, from where it has set the frame pointer. */
uint32_t code_reserved_after(struct memory *memory, uint64_t address);

/* If managed code is about to run the rest of an epilog at `address`, gives the rule for that. */
bool code_epilog_rule(struct memory *memory, uint64_t address, struct address_range function,
                      struct unwind_rule *rule);
