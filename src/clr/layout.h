/* Where CoreCLR keeps what clrlens reads. .NET 10 and later describe most of it themselves, in
 * their data descriptor; for 8 and 9 it comes from tables. */
#pragma once
#include <jansson.h>

#include "base/error.h"
#include "image/elf.h"

struct layout_source {
    struct memory *memory;
    unsigned major;
    json_t *descriptor;    /* NULL before .NET 10 */
    uint64_t pointer_data; /* the descriptor's array of addresses */
    uint64_t dac_table;    /* g_dacTable: an array of the addresses of globals */
};

bool layout_source_open(struct layout_source *source, const struct elf_image *runtime,
                        unsigned major);
void layout_source_close(struct layout_source *source);

#define LAYOUT_NONE UINT32_MAX

/* One uint32_t member of a layout struct, and where its value comes from. */
struct layout_row {
    size_t member;
    const char *type, *field; /* in the descriptor; the field "!" is the type's size */
    uint32_t on_8, on_9;      /* LAYOUT_NONE where that version has no such field */
    uint32_t on_10;           /* used on .NET 10 alone, for what its descriptor leaves out */
};

/* Fills `layout`. What this runtime does not tell becomes LAYOUT_NONE; returns the first row to
 * which that happened, or NULL. */
const struct layout_row *layout_fill(const struct layout_source *source,
                                     const struct layout_row *rows, size_t count, void *layout);

/* The address of a global variable, by its name in the descriptor or its slot in g_dacTable;
 * 0 if unknown. */
uint64_t layout_global(const struct layout_source *source, const char *name, uint32_t slot_on_8,
                       uint32_t slot_on_9);
