/* A thread's registers in a core of x86-64. */
#pragma once
#include "base/cursor.h"
#include "target/core_file.h"

#define CORE_MACHINE 62
#define CORE_MACHINE_NAME "x86-64"

/* glibc keeps a thread's own address and its id this far from the thread pointer. */
enum { THREAD_BLOCK_SELF = 0x10, THREAD_BLOCK_ID = 0x2d0 };

static inline void core_read_registers(struct cursor *in, struct core_thread *thread)
{
    enum {
        R15,
        R14,
        R13,
        R12,
        BP,
        BX,
        R11,
        R10,
        R9,
        R8,
        AX,
        CX,
        DX,
        SI,
        DI,
        CALL,
        IP,
        CS,
        FLAGS,
        SP,
        SS,
        FS_BASE,
        COUNT
    };
    uint64_t r[COUNT];
    for (size_t i = 0; i < COUNT; i++)
        r[i] = cursor_u64(in);
    thread->registers =
        (struct registers){{r[AX], r[DX], r[CX], r[BX], r[SI], r[DI], r[BP], r[SP], r[R8], r[R9],
                            r[R10], r[R11], r[R12], r[R13], r[R14], r[R15], r[IP]},
                           ALL_REGISTERS};
    thread->thread_pointer = r[FS_BASE];

    /* Taking the dump has interrupted each call that was blocked: its result is EINTR, or one of
     * the kernel's own codes for a call that is to be made again. */
    enum { INTERRUPTED = -4, FIRST_RESTART = -516, LAST_RESTART = -512 };
    int64_t number = (int64_t)r[CALL], result = (int64_t)r[AX];
    bool was_interrupted =
        result == INTERRUPTED || (result >= FIRST_RESTART && result <= LAST_RESTART);
    thread->call = (struct thread_call){.blocked = number >= 0 && was_interrupted,
                                        .number = number >= 0 ? number : -1,
                                        .arguments = {r[DI], r[SI], r[DX], r[R10], r[R8], r[R9]},
                                        .registers = thread->registers};
}
