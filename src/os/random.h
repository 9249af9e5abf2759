#pragma once
#include <stdbool.h>
#include <stdint.h>

/* A number that others cannot guess. On failure it is 0. */
bool random_number(uint64_t *number);
