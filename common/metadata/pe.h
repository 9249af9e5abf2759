/* The headers of a managed PE image (ECMA-335 II.25), read where the image lies. */
#pragma once
#include "base/memory.h"

enum { PE_MAX_SECTIONS = 16, PDB_ID_SIZE = 20 };

struct span {
    uint64_t address;
    uint32_t size;
};

struct pe_image {
    struct memory *memory;
    uint64_t base;
    bool flat; /* laid out as in the file, not section by section */
    struct pe_section {
        uint32_t rva, size, file_offset;
    } sections[PE_MAX_SECTIONS];
    unsigned section_count;
    struct span metadata, debug_directory;
};

/* Tells by itself whether the view is flat or mapped. False if there is no managed image. */
bool pe_open(struct pe_image *image, struct memory *memory, uint64_t base);

/* The same, for a view whose layout is known. Unlike pe_open, it reads nothing beyond the image. */
bool pe_open_as(struct pe_image *image, struct memory *memory, uint64_t base, bool flat);

/* Where the bytes at an RVA lie; empty unless one section holds them all. */
struct span pe_span_at(const struct pe_image *image, uint32_t rva, uint32_t size);

/* What an image says of its portable PDB. */
struct pe_debug_info {
    uint8_t id[PDB_ID_SIZE];
    char path[1024];      /* where the compiler wrote it */
    struct span embedded; /* "MPDB", the size, then a raw deflate stream; or empty */
};

/* False if the image names no portable PDB. */
bool pe_debug_info(const struct pe_image *image, struct pe_debug_info *info);
