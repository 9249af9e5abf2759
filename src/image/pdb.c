/* A portable PDB is metadata with tables of its own. Row N of MethodDebugInformation holds the
 * sequence points of method N: a header, then records of compressed integers.
 *
 *   header     local signature; the first document, unless the row names one
 *   document   0, document
 *   point      IL offset, height, width, line, column
 *   hidden     IL offset, 0, 0
 *
 * IL offsets count from the record before. So do lines and columns, with a sign, after the first
 * point that is not hidden. A document's name is a separator and the blobs of its parts. */
#include "image/pdb.h"

#include "base/files.h"
#include "base/text_add.h"
#include "util/deflate.h"

enum { EMBEDDED_MAGIC = 0x4244504d, LONGEST_POINTS = 1 << 20, LONGEST_PATH = 4096 };

struct pdb {
    struct metadata metadata;
    uint8_t id[PDB_ID_SIZE];
    struct file_memory file;
    struct buffer_memory buffer;
    uint8_t *inflated;
    uint32_t document; /* the last one asked for, and its name */
    char *document_name;
};

void pdb_release(struct pdb **pdb)
{
    if (!*pdb)
        return;
    fd_release(&(*pdb)->file.fd);
    free((*pdb)->inflated);
    arrfree((*pdb)->document_name);
    free(*pdb);
    *pdb = NULL;
}

static bool has_its_id(const struct pdb *pdb)
{
    uint8_t id[PDB_ID_SIZE];
    return pdb->metadata.pdb.size >= sizeof id &&
           memory_read(pdb->metadata.memory, pdb->metadata.pdb.address, id, sizeof id) &&
           memcmp(id, pdb->id, sizeof id) == 0;
}

static struct pdb *checked(struct pdb *pdb, struct memory *memory, uint64_t size, const uint8_t *id)
{
    memcpy(pdb->id, id, PDB_ID_SIZE);
    if (!metadata_open(&pdb->metadata, memory, (struct span){0, MIN(size, UINT32_MAX)}) ||
        !has_its_id(pdb))
        pdb_release(&pdb);
    return pdb;
}

struct pdb *pdb_open_file(int fd, const uint8_t id[PDB_ID_SIZE])
{
    struct pdb *pdb = xcalloc(1, sizeof *pdb);
    pdb->file = file_memory_over(fd);
    return checked(pdb, &pdb->file.memory, file_size(fd), id);
}

uint32_t pdb_embedded_size(struct memory *memory, struct span embedded)
{
    bool sound = embedded.size > 8 && memory_u32(memory, embedded.address) == EMBEDDED_MAGIC;
    return sound ? memory_u32(memory, embedded.address + 4) : 0;
}

static bool inflate_span(struct memory *memory, struct span from, uint8_t *into, uint32_t size)
{
    /* Deflating adds little to a file that it cannot shrink. */
    if (from.size > size + size / 8ull + 64)
        return false;
    AUTO(heap_release) uint8_t *packed = xrealloc(NULL, from.size);
    return memory_read(memory, from.address, packed, from.size) &&
           deflate_unpack(DEFLATE_RAW, packed, from.size, into, size);
}

struct pdb *pdb_open_embedded(struct memory *memory, struct span embedded,
                              const uint8_t id[PDB_ID_SIZE])
{
    uint32_t size = pdb_embedded_size(memory, embedded);
    if (!size)
        return NULL;
    struct pdb *pdb = xcalloc(1, sizeof *pdb);
    pdb->file.fd = -1;
    pdb->inflated = xrealloc(NULL, size);
    pdb->buffer = buffer_memory_over(0, pdb->inflated, size);
    struct span deflated = {embedded.address + 8, embedded.size - 8};
    bool whole = inflate_span(memory, deflated, pdb->inflated, size);
    return checked(pdb, &pdb->buffer.memory, whole ? size : 0, id);
}

/* The sign is rotated into the lowest bit of however many bits the number has. */
static int32_t read_signed(struct cursor *in)
{
    size_t start = in->offset;
    uint32_t value = metadata_compressed(in);
    size_t size = in->offset - start;
    static const int32_t range_by_size[] = {[1] = 1 << 6, [2] = 1 << 13, [4] = 1 << 28};
    int32_t range = range_by_size[MIN(size, 4)];
    return (int32_t)(value / 2) - (value % 2 ? range : 0);
}

/* The last point at or before `il_offset` that is not hidden; the first, if there is none. */
static uint32_t find_point(struct cursor in, uint32_t il_offset, uint32_t *document)
{
    metadata_compressed(&in);
    uint32_t current = *document ? *document : metadata_compressed(&in);
    uint64_t offset = 0;
    int64_t line = 0;
    for (bool first = true; cursor_left(&in); first = false) {
        uint32_t step = metadata_compressed(&in);
        if (!step && !first) {
            current = metadata_compressed(&in);
            continue;
        }
        offset += step;
        if (offset > il_offset && line)
            break;
        uint32_t height = metadata_compressed(&in), width = metadata_compressed(&in);
        if (!height && !width)
            continue;
        line += line ? read_signed(&in) : (int64_t)metadata_compressed(&in);
        metadata_compressed(&in);
        in.failed |= line <= 0 || line > INT32_MAX;
        *document = current;
    }
    return in.failed ? 0 : (uint32_t)line;
}

static bool read_document_name(struct metadata *metadata, uint32_t document, char **name)
{
    uint8_t bytes[LONGEST_PATH];
    struct cursor in = metadata_blob_copy(metadata, DOCUMENT_NAME, document, bytes, sizeof bytes);
    const char separator[] = {(char)cursor_u8(&in), 0};
    for (bool first = true; cursor_left(&in); first = false) {
        struct span blob = metadata_blob(metadata, metadata_compressed(&in));
        char part[LONGEST_PATH];
        if (arrlenu(*name) + blob.size > sizeof part ||
            !memory_read(metadata->memory, blob.address, part, blob.size))
            return false;
        text_add(name, first ? "" : separator);
        text_add_part(name, part, blob.size);
    }
    return *name && !in.failed && !metadata->failed;
}

uint32_t pdb_line(struct pdb *pdb, uint32_t method, uint32_t il_offset, char **file)
{
    struct metadata *metadata = &pdb->metadata;
    metadata->failed = false;
    uint32_t index = metadata_cell(metadata, METHOD_DEBUG_POINTS, method);
    struct span blob = index ? metadata_blob(metadata, index) : (struct span){0};
    if (!blob.size || blob.size > LONGEST_POINTS)
        return 0;
    AUTO(heap_release) uint8_t *points = xrealloc(NULL, blob.size);
    if (!memory_read(metadata->memory, blob.address, points, blob.size))
        return 0;
    uint32_t document = metadata_cell(metadata, METHOD_DEBUG_DOCUMENT, method);
    uint32_t line = find_point(cursor_over(points, blob.size), il_offset, &document);
    if (line && document != pdb->document) {
        arrfree(pdb->document_name);
        pdb->document = read_document_name(metadata, document, &pdb->document_name) ? document : 0;
    }
    /* The id is read last, since a deployment may write over the file at any time. */
    if (!line || !pdb->document || metadata->failed || !has_its_id(pdb))
        return 0;
    text_add(file, pdb->document_name);
    return line;
}
