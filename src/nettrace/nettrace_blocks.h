/* The decoder's inner half: what each kind of block holds. nettrace.c finds the blocks. */
#pragma once
#include "nettrace/nettrace.h"
#include "nettrace/nettrace_format.h"

/* False if the block is damaged; what came before the damage has been delivered. */
bool nettrace_read_block(struct nettrace *trace, enum block_kind kind, struct cursor block);

/* Drops every type, thread and stack that blocks have defined. */
void nettrace_forget_all(struct nettrace *trace);

/* Drops the stacks alone. */
void nettrace_forget_stacks(struct nettrace *trace);
