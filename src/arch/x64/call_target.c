#include "arch/x64/x64.h"

/* The address that an instruction ending at `end` names with its last four bytes. */
static uint64_t relative_operand(struct memory *memory, uint64_t end)
{
    return end + (uint64_t)(int32_t)memory_u32(memory, end - 4);
}

uint64_t x64_call_target(struct memory *memory, uint64_t address)
{
    enum { CALL = 0xe8, CALL_THROUGH_CELL = 0x15ff, JUMP_THROUGH_CELL = 0x25ff, BND = 0xf2 };
    const uint32_t endbr64 = 0xfa1e0ff3;
    if (memory_u16(memory, address - 6) == CALL_THROUGH_CELL)
        return memory_u64(memory, relative_operand(memory, address));
    if (memory_u8(memory, address - 5) != CALL)
        return 0;
    uint64_t target = relative_operand(memory, address), jump = target;
    if (memory_u32(memory, jump) == endbr64)
        jump += sizeof endbr64;
    if (memory_u8(memory, jump) == BND)
        jump++;
    if (memory_u16(memory, jump) == JUMP_THROUGH_CELL)
        return memory_u64(memory, relative_operand(memory, jump + 6));
    return target;
}
