#include <string.h>

#include "arch/x64/x64.h"

uint64_t x64_returned_variable(struct memory *memory, uint64_t function)
{
    /* push %rbp; mov %rsp, %rbp; mov DISTANCE(%rip), %rax */
    static const uint8_t opening[] = {0x55, 0x48, 0x89, 0xe5, 0x48, 0x8b, 0x05};
    uint8_t bytes[sizeof opening + sizeof(int32_t)];
    if (!memory_read(memory, function, bytes, sizeof bytes) ||
        memcmp(bytes, opening, sizeof opening) != 0)
        return 0;
    int32_t distance;
    memcpy(&distance, bytes + sizeof opening, sizeof distance);
    return function + sizeof bytes + (uint64_t)distance;
}
