/* The orders in which Linux hands out x86-64's registers. */
#pragma once
#include <sys/user.h>

#include "arch/registers_x64.h"

/* ax, bx, cx, dx, si, di, bp, sp, ip, then r8 to r15. */
#define PERF_REGISTER_MASK 0xff01ff
static const uint8_t perf_register_order[REGISTER_COUNT] = {0, 3, 2,  1,  4,  5,  6,  7, 16,
                                                            8, 9, 10, 11, 12, 13, 14, 15};

static inline struct registers registers_from_ptrace(const struct user_regs_struct *r)
{
    return (struct registers){{r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi, r->rbp, r->rsp,
                               r->r8, r->r9, r->r10, r->r11, r->r12, r->r13, r->r14, r->r15,
                               r->rip},
                              ALL_REGISTERS};
}

static inline long ptrace_system_call(const struct user_regs_struct *r)
{
    return (long)r->orig_rax < 0 ? -1 : (long)r->orig_rax;
}
