/* Where a stopped thread has the result of its system call. */
#pragma once
#include <stddef.h>
#include <sys/user.h>

/* For PTRACE_POKEUSER. */
#define PTRACE_RESULT_OFFSET offsetof(struct user, regs.rax)

static inline long ptrace_call_result(const struct user_regs_struct *registers)
{
    return (long)registers->rax;
}
