/* The agent has its own, which does not exit. */
#include "base/alloc.h"

void out_of_memory(void)
{
    fputs("clrlens: out of memory\n", stderr);
    exit(1);
}
