#include "os/descriptors.h"

/* Threads are held by handles here, of which a process may have millions. */
void descriptors_raise_limit(void)
{
}

void descriptors_reserve(size_t count)
{
    (void)count;
}
