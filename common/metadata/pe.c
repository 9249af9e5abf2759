/* "MZ" and, at 60, the offset of "PE\0\0". After that come a 20-byte file header, the optional
 * header, which ends in data directories of {RVA, size}, and 40-byte section headers. */
#include "metadata/pe.h"

#include "base/alloc.h"
#include "base/cursor.h"

enum {
    DOS_MAGIC = 0x5a4d,
    PE_MAGIC = 0x4550,
    PE32_PLUS_MAGIC = 0x20b,
    METADATA_MAGIC = 0x424a5342,
    DIRECTORY_DEBUG = 6,
    DIRECTORY_CLI = 14,
    CLI_HEADER_SIZE = 72,
    SECTION_HEADER_SIZE = 40,
    DEBUG_ENTRY_SIZE = 28,
    MAX_DEBUG_ENTRIES = 16,
    DEBUG_CODEVIEW = 2,
    DEBUG_EMBEDDED_PDB = 17,
    CODEVIEW_MAGIC = 0x53445352,
    CODEVIEW_PORTABLE = 0x504d,
    CODEVIEW_PATH_AT = 24,
};

struct span pe_span_at(const struct pe_image *image, uint32_t rva, uint32_t size)
{
    for (unsigned i = 0; i < image->section_count; i++) {
        const struct pe_section *section = &image->sections[i];
        uint64_t offset = (uint64_t)rva - section->rva;
        if (rva >= section->rva && offset + size <= section->size)
            return (struct span){image->base + (image->flat ? section->file_offset + offset : rva),
                                 size};
    }
    return (struct span){0};
}

static struct span directory_at(const struct pe_image *image, uint64_t entry)
{
    return pe_span_at(image, memory_u32(image->memory, entry),
                      memory_u32(image->memory, entry + 4));
}

static bool read_sections(struct pe_image *image, uint64_t address)
{
    uint8_t headers[PE_MAX_SECTIONS * SECTION_HEADER_SIZE];
    size_t size = image->section_count * SECTION_HEADER_SIZE;
    if (size > sizeof headers || !memory_read(image->memory, address, headers, size))
        return false;
    struct cursor in = cursor_over(headers, size);
    for (unsigned i = 0; i < image->section_count; i++) {
        struct cursor header = cursor_take(&in, SECTION_HEADER_SIZE);
        cursor_seek(&header, 12);
        image->sections[i].rva = cursor_u32(&header);
        image->sections[i].size = cursor_u32(&header);
        image->sections[i].file_offset = cursor_u32(&header);
    }
    return true;
}

static bool find_metadata(struct pe_image *image, uint64_t directories, bool flat)
{
    image->flat = flat;
    struct span cli = directory_at(image, directories + 8 * DIRECTORY_CLI);
    if (!cli.size || memory_u32(image->memory, cli.address) != CLI_HEADER_SIZE)
        return false;
    image->metadata = directory_at(image, cli.address + 8);
    image->debug_directory = directory_at(image, directories + 8 * DIRECTORY_DEBUG);
    return image->metadata.size &&
           memory_u32(image->memory, image->metadata.address) == METADATA_MAGIC;
}

/* Reads the headers, which both layouts share. Gives the address of the data directories, or 0. */
static uint64_t read_headers(struct pe_image *image, struct memory *memory, uint64_t base)
{
    *image = (struct pe_image){.memory = memory, .base = base};
    uint64_t header = base + memory_u32(memory, base + 60);
    if (memory_u16(memory, base) != DOS_MAGIC || memory_u32(memory, header) != PE_MAGIC)
        return 0;
    uint64_t optional = header + 24;
    uint64_t directories = optional + (memory_u16(memory, optional) == PE32_PLUS_MAGIC ? 112 : 96);
    image->section_count = memory_u16(memory, header + 6);
    return read_sections(image, optional + memory_u16(memory, header + 20)) ? directories : 0;
}

bool pe_open_as(struct pe_image *image, struct memory *memory, uint64_t base, bool flat)
{
    uint64_t directories = read_headers(image, memory, base);
    return directories && find_metadata(image, directories, flat);
}

bool pe_open(struct pe_image *image, struct memory *memory, uint64_t base)
{
    uint64_t directories = read_headers(image, memory, base);
    if (!directories)
        return false;
    /* The first page of a mapped image is that of the file, and may hold the start of the metadata;
     * beyond a flat one there may lie another image. */
    struct pe_image mapped = *image;
    bool may_be_flat = find_metadata(image, directories, true);
    if (!find_metadata(&mapped, directories, false))
        return may_be_flat;
    if (!may_be_flat || mapped.metadata.size == image->metadata.size)
        *image = mapped;
    return true;
}

/* "RSDS", a GUID, an age and a path. The PDB's id is that GUID and the entry's time stamp. */
static bool read_codeview(struct memory *memory, struct span data, uint32_t stamp,
                          struct pe_debug_info *info)
{
    memcpy(info->id + 16, &stamp, sizeof stamp);
    return data.size > CODEVIEW_PATH_AT && memory_u32(memory, data.address) == CODEVIEW_MAGIC &&
           memory_read(memory, data.address + 4, info->id, 16) &&
           memory_string(memory, data.address + CODEVIEW_PATH_AT, info->path, sizeof info->path);
}

bool pe_debug_info(const struct pe_image *image, struct pe_debug_info *info)
{
    *info = (struct pe_debug_info){0};
    bool found = false;
    uint32_t count = MIN(image->debug_directory.size / DEBUG_ENTRY_SIZE, MAX_DEBUG_ENTRIES);
    for (uint32_t i = 0; i < count; i++) {
        uint64_t entry = image->debug_directory.address + i * DEBUG_ENTRY_SIZE;
        uint32_t type = memory_u32(image->memory, entry + 12);
        struct span data = pe_span_at(image, memory_u32(image->memory, entry + 20),
                                      memory_u32(image->memory, entry + 16));
        if (type == DEBUG_EMBEDDED_PDB)
            info->embedded = data;
        /* A ReadyToRun image may also have an entry for native symbols. */
        if (type == DEBUG_CODEVIEW && !found &&
            memory_u16(image->memory, entry + 10) == CODEVIEW_PORTABLE)
            found = read_codeview(image->memory, data, memory_u32(image->memory, entry + 4), info);
    }
    return found;
}
