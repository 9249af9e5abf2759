/* The orders in which DWARF, the kernel and the runtime list x86-64's registers. */
#include "arch/x64/x64.h"
#include "base/alloc.h"

unsigned x64_register_of_dwarf(uint64_t number)
{
    static const uint8_t order[] = {X64_AX,  X64_DX,  X64_CX,  X64_BX,  X64_SI,  X64_DI,
                                    X64_BP,  X64_SP,  X64_R8,  X64_R9,  X64_R10, X64_R11,
                                    X64_R12, X64_R13, X64_R14, X64_R15, X64_IP};
    return number < COUNT_OF(order) ? order[number] : REGISTER_NONE;
}

static void read_in_order(struct cursor *in, const uint8_t *order, size_t count,
                          struct registers *registers)
{
    for (size_t i = 0; i < count; i++)
        register_set(registers, order[i], cursor_u64(in));
}

bool x64_read_signal_frame(struct memory *stack, uint64_t sp, struct registers *registers)
{
    enum { REGISTERS_IN_UCONTEXT = 40 };
    static const uint8_t order[] = {X64_R8,  X64_R9,  X64_R10, X64_R11, X64_R12, X64_R13,
                                    X64_R14, X64_R15, X64_DI,  X64_SI,  X64_BP,  X64_BX,
                                    X64_DX,  X64_AX,  X64_CX,  X64_SP,  X64_IP};
    uint64_t saved[COUNT_OF(order)];
    if (!memory_read(stack, sp + REGISTERS_IN_UCONTEXT, saved, sizeof saved))
        return false;
    struct cursor in = cursor_over(saved, sizeof saved);
    read_in_order(&in, order, COUNT_OF(order), registers);
    return true;
}

bool x64_read_context(struct memory *memory, uint64_t address, struct registers *registers)
{
    enum { CODE_SEGMENT = 0x38, BX = 0x90, SP = 0x98, BP = 0xa0, IP = 0xf8, USER_CODE = 0x33 };
    if (memory_u16(memory, address + CODE_SEGMENT) != USER_CODE)
        return false;
    register_set(registers, X64_IP, memory_u64(memory, address + IP));
    register_set(registers, X64_SP, memory_u64(memory, address + SP));
    register_set(registers, X64_BP, memory_u64(memory, address + BP));
    register_set(registers, X64_BX, memory_u64(memory, address + BX));
    return true;
}

struct user_state x64_read_user_state(struct cursor *in)
{
    static const uint8_t order[] = {X64_R15, X64_R14, X64_R13, X64_R12, X64_BP,
                                    X64_BX,  X64_R11, X64_R10, X64_R9,  X64_R8,
                                    X64_AX,  X64_CX,  X64_DX,  X64_SI,  X64_DI};
    static const uint8_t arguments[] = {X64_DI, X64_SI, X64_DX, X64_R10, X64_R8, X64_R9};
    struct user_state state = {0};
    read_in_order(in, order, COUNT_OF(order), &state.registers);
    state.call_number = (int64_t)cursor_u64(in);
    register_set(&state.registers, X64_IP, cursor_u64(in));
    cursor_bytes(in, 16); /* cs, flags */
    register_set(&state.registers, X64_SP, cursor_u64(in));
    cursor_bytes(in, 8); /* ss */
    state.thread_pointer = cursor_u64(in);
    state.call_result = (int64_t)state.registers.value[X64_AX];
    for (size_t i = 0; i < COUNT_OF(arguments); i++)
        state.call_arguments[i] = state.registers.value[arguments[i]];
    return state;
}
