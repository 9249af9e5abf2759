/* x86-64, with the System V calling convention. Include it through cpu.h. */
#pragma once
#include <stdint.h>

/* The smallest that the CPU has. */
#define CPU_PAGE_SIZE ((uintptr_t)4096)

/* The counter by which probes tell the time. clrlens reads the same one, and measures its rate. */
static inline uint64_t cpu_ticks(void)
{
    return __builtin_ia32_rdtsc();
}

/* No two living threads have the same. */
static inline uintptr_t cpu_thread_pointer(void)
{
    return (uintptr_t)__builtin_thread_pointer();
}

static inline uintptr_t cpu_stack_pointer(void)
{
    uintptr_t position;
    __asm__("mov %%rsp, %0" : "=r"(position));
    return position;
}

/* A thunk stands in for one function of a COM interface, whatever its arguments are: it replaces
 * the first argument, which is the object, and jumps on. Each macro below defines `name` as an
 * array of thunks, one for each slot of an interface. `count` must expand to a literal number. */
typedef char cpu_thunk[16];

#define CPU_TEXT_OF(number) #number

/* clang-format off */
#define CPU_THUNKS(name, count, instructions) \
    __asm__(".pushsection .text\n" \
            ".balign 16\n" \
            #name ":\n" \
            ".set slot, 0\n" \
            ".rept " CPU_TEXT_OF(count) "\n" \
            ".balign 16\n" \
            instructions \
            ".set slot, slot + 1\n" \
            ".endr\n" \
            ".popsection"); \
    extern __attribute__((visibility("hidden"))) cpu_thunk name[]

/* The object's second word points to a real object. Each thunk calls the same slot of that one. */
#define CPU_DELEGATING_THUNKS(name, count) \
    CPU_THUNKS(name, count, "mov 8(%rdi), %rdi\n" \
                            "mov (%rdi), %r11\n" \
                            "jmp *8 * slot(%r11)\n")

/* Each thunk calls `function`, with the number of its slot in place of the object. */
#define CPU_NUMBERING_THUNKS(name, count, function) \
    CPU_THUNKS(name, count, "mov $slot, %edi\n" \
                            "jmp " #function "\n")
/* clang-format on */
