/* A capture's sampled allocations as text. */
#pragma once
#include <stdio.h>

#include "analysis/call_tree.h"

/* The types and the methods that allocate most, in at most `rows` rows each. */
void text_print_allocations(const struct call_tree *tree, size_t rows, FILE *out);
