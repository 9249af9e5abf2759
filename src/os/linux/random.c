#include "os/random.h"

#include <sys/random.h>

bool random_number(uint64_t *number)
{
    *number = 0;
    return getrandom(number, sizeof *number, 0) >= 0;
}
