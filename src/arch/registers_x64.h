/* x86-64's general registers, numbered as in DWARF. */
#pragma once
#include <stddef.h>
#include <stdint.h>

enum {
    REGISTER_BX = 3,
    REGISTER_FP = 6,
    REGISTER_SP = 7,
    REGISTER_PC = 16,
    REGISTER_COUNT,
};

struct registers {
    uint64_t value[REGISTER_COUNT];
    uint32_t known; /* a bit for each register */
};

#define ALL_REGISTERS ((1U << REGISTER_COUNT) - 1)

static inline void register_set(struct registers *registers, unsigned number, uint64_t value)
{
    registers->value[number] = value;
    registers->known |= 1U << number;
}

/* A thread at one instant: its registers, and a copy of its stack from the stack pointer up. */
struct thread_copy {
    int pid, tid;
    uint64_t time;
    struct registers registers;
    const uint8_t *stack;
    size_t stack_size;
};
