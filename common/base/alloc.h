/* Heap memory, containers and scope clean-up. Running out of memory ends clrlens with status 1:
 * that never harms the target, and a capture is whole up to its last chunk. */
#pragma once
#include <stdio.h>
#include <stdlib.h>
#include <sys/param.h>

#include "base/error.h"

_Noreturn void out_of_memory(void);
void *xcalloc(size_t count, size_t size);
void *xrealloc(void *block, size_t size);
char *xstrdup(const char *text);
char *xasprintf(const char *format, ...) PRINTF(1, 2);

/* Growing arrays (arrput, arrlenu, ...) and hash maps (hmput, hmgeti, ...). */
#define STBDS_REALLOC(context, block, size) xrealloc(block, size)
#define STBDS_FREE(context, block) free(block)
#include <stb/stb_ds.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Visits each element of a growing array through the pointer `item`. */
#define ARRAY_EACH(item, array)                                                                    \
    for (typeof(*(array)) *item = (array); item && item < (array) + arrlenu(array); item++)

/* Empties a growing array and keeps its storage. */
#define ARRAY_CLEAR(array) ((array) ? (void)(stbds_header(array)->length = 0) : (void)0)

#define ARRAY_SORT(array, compare)                                                                 \
    ((array) ? qsort(array, arrlenu(array), sizeof((array)[0]), compare) : (void)0)

/* The element of a sorted array that compares equal to `key`, or NULL. */
#define ARRAY_FIND(array, key, compare)                                                            \
    ((array) ? bsearch(key, array, arrlenu(array), sizeof((array)[0]), compare) : NULL)

/* -1, 0 or 1, for comparison functions. */
#define ORDER(left, right) (((left) > (right)) - ((left) < (right)))

/* Calls `release` with the variable's address when it leaves scope. */
#define AUTO(release) __attribute__((cleanup(release), unused))

void heap_release(void *pointer_to_block);
void array_release(void *pointer_to_array);
void fd_release(int *fd);
void file_release(FILE **file);
