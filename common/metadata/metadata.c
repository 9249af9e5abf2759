/* The root lists streams by name. The table stream, "#~" or "#-", has a 24-byte header, a row count
 * for each table present, and then the tables end to end. An index takes 2 bytes if all that it
 * could point at fits, else 4: so finding one table takes the shape of all before it. */
#include "metadata/metadata.h"

#include "base/alloc.h"

enum { ROOT_MAGIC = 0x424a5342, MAX_ROWS = 0xffffff, MAX_UNSORTED = 1 << 16 };
enum { WIDE_STRINGS = 1, WIDE_GUIDS = 2, WIDE_BLOBS = 4, EXTRA_DATA = 0x40 };

/* clang-format off */
/* What a column holds. Below these, ROW(table) is an index into one table. */
enum {
    END, U16 = TABLE_COUNT + 1, U32, STRING, GUID, BLOB,
    TYPE_DEF_OR_REF, HAS_CONSTANT, HAS_ATTRIBUTE, HAS_MARSHAL, HAS_SECURITY, MEMBER_REF_PARENT,
    HAS_SEMANTICS, METHOD_DEF_OR_REF, MEMBER_FORWARDED, IMPLEMENTATION, ATTRIBUTE_TYPE,
    RESOLUTION_SCOPE, TYPE_OR_METHOD_DEF, HAS_DEBUG_INFO, KIND_COUNT
};
#define ROW(table) (TABLE_##table + 1)
#define BIT(table) (UINT64_C(1) << TABLE_##table)
#define ATTRIBUTE_PARENTS \
    (BIT(METHOD_DEF) | BIT(FIELD) | BIT(TYPE_REF) | BIT(TYPE_DEF) | BIT(PARAM) | \
     BIT(INTERFACE_IMPL) | BIT(MEMBER_REF) | BIT(MODULE) | BIT(DECL_SECURITY) | BIT(PROPERTY) | \
     BIT(EVENT) | BIT(STANDALONE_SIG) | BIT(MODULE_REF) | BIT(TYPE_SPEC) | BIT(ASSEMBLY) | \
     BIT(ASSEMBLY_REF) | BIT(FILE) | BIT(EXPORTED_TYPE) | BIT(MANIFEST_RESOURCE) | \
     BIT(GENERIC_PARAM) | BIT(GENERIC_PARAM_CONSTRAINT) | BIT(METHOD_SPEC))

/* A coded index spends its low bits on saying which of several tables it points into. */
static const struct {
    unsigned tag_bits;
    uint64_t tables;
} CODED[KIND_COUNT] = {
    [TYPE_DEF_OR_REF] = {2, BIT(TYPE_DEF) | BIT(TYPE_REF) | BIT(TYPE_SPEC)},
    [HAS_CONSTANT] = {2, BIT(FIELD) | BIT(PARAM) | BIT(PROPERTY)},
    [HAS_ATTRIBUTE] = {5, ATTRIBUTE_PARENTS},
    [HAS_MARSHAL] = {1, BIT(FIELD) | BIT(PARAM)},
    [HAS_SECURITY] = {2, BIT(TYPE_DEF) | BIT(METHOD_DEF) | BIT(ASSEMBLY)},
    [MEMBER_REF_PARENT] = {3, BIT(TYPE_DEF) | BIT(TYPE_REF) | BIT(MODULE_REF) | BIT(METHOD_DEF) |
                              BIT(TYPE_SPEC)},
    [HAS_SEMANTICS] = {1, BIT(EVENT) | BIT(PROPERTY)},
    [METHOD_DEF_OR_REF] = {1, BIT(METHOD_DEF) | BIT(MEMBER_REF)},
    [MEMBER_FORWARDED] = {1, BIT(FIELD) | BIT(METHOD_DEF)},
    [IMPLEMENTATION] = {2, BIT(FILE) | BIT(ASSEMBLY_REF) | BIT(EXPORTED_TYPE)},
    [ATTRIBUTE_TYPE] = {3, BIT(METHOD_DEF) | BIT(MEMBER_REF)},
    [RESOLUTION_SCOPE] = {2, BIT(MODULE) | BIT(MODULE_REF) | BIT(ASSEMBLY_REF) | BIT(TYPE_REF)},
    [TYPE_OR_METHOD_DEF] = {1, BIT(TYPE_DEF) | BIT(METHOD_DEF)},
    [HAS_DEBUG_INFO] = {5, ATTRIBUTE_PARENTS | BIT(DOCUMENT) | BIT(LOCAL_SCOPE) |
                           BIT(LOCAL_VARIABLE) | BIT(LOCAL_CONSTANT) | BIT(IMPORT_SCOPE)},
};

static const uint8_t SCHEMA[TABLE_COUNT][METADATA_MAX_COLUMNS] = {
    [TABLE_MODULE] = {U16, STRING, GUID, GUID, GUID},
    [TABLE_TYPE_REF] = {RESOLUTION_SCOPE, STRING, STRING},
    [TABLE_TYPE_DEF] = {U32, STRING, STRING, TYPE_DEF_OR_REF, ROW(FIELD), ROW(METHOD_DEF)},
    [TABLE_FIELD_PTR] = {ROW(FIELD)},
    [TABLE_FIELD] = {U16, STRING, BLOB},
    [TABLE_METHOD_PTR] = {ROW(METHOD_DEF)},
    [TABLE_METHOD_DEF] = {U32, U16, U16, STRING, BLOB, ROW(PARAM)},
    [TABLE_PARAM_PTR] = {ROW(PARAM)},
    [TABLE_PARAM] = {U16, U16, STRING},
    [TABLE_INTERFACE_IMPL] = {ROW(TYPE_DEF), TYPE_DEF_OR_REF},
    [TABLE_MEMBER_REF] = {MEMBER_REF_PARENT, STRING, BLOB},
    [TABLE_CONSTANT] = {U16, HAS_CONSTANT, BLOB},
    [TABLE_CUSTOM_ATTRIBUTE] = {HAS_ATTRIBUTE, ATTRIBUTE_TYPE, BLOB},
    [TABLE_FIELD_MARSHAL] = {HAS_MARSHAL, BLOB},
    [TABLE_DECL_SECURITY] = {U16, HAS_SECURITY, BLOB},
    [TABLE_CLASS_LAYOUT] = {U16, U32, ROW(TYPE_DEF)},
    [TABLE_FIELD_LAYOUT] = {U32, ROW(FIELD)},
    [TABLE_STANDALONE_SIG] = {BLOB},
    [TABLE_EVENT_MAP] = {ROW(TYPE_DEF), ROW(EVENT)},
    [TABLE_EVENT_PTR] = {ROW(EVENT)},
    [TABLE_EVENT] = {U16, STRING, TYPE_DEF_OR_REF},
    [TABLE_PROPERTY_MAP] = {ROW(TYPE_DEF), ROW(PROPERTY)},
    [TABLE_PROPERTY_PTR] = {ROW(PROPERTY)},
    [TABLE_PROPERTY] = {U16, STRING, BLOB},
    [TABLE_METHOD_SEMANTICS] = {U16, ROW(METHOD_DEF), HAS_SEMANTICS},
    [TABLE_METHOD_IMPL] = {ROW(TYPE_DEF), METHOD_DEF_OR_REF, METHOD_DEF_OR_REF},
    [TABLE_MODULE_REF] = {STRING},
    [TABLE_TYPE_SPEC] = {BLOB},
    [TABLE_IMPL_MAP] = {U16, MEMBER_FORWARDED, STRING, ROW(MODULE_REF)},
    [TABLE_FIELD_RVA] = {U32, ROW(FIELD)},
    [TABLE_ENC_LOG] = {U32, U32},
    [TABLE_ENC_MAP] = {U32},
    [TABLE_ASSEMBLY] = {U32, U16, U16, U16, U16, U32, BLOB, STRING, STRING},
    [TABLE_ASSEMBLY_PROCESSOR] = {U32},
    [TABLE_ASSEMBLY_OS] = {U32, U32, U32},
    [TABLE_ASSEMBLY_REF] = {U16, U16, U16, U16, U32, BLOB, STRING, STRING, BLOB},
    [TABLE_ASSEMBLY_REF_PROCESSOR] = {U32, ROW(ASSEMBLY_REF)},
    [TABLE_ASSEMBLY_REF_OS] = {U32, U32, U32, ROW(ASSEMBLY_REF)},
    [TABLE_FILE] = {U32, STRING, BLOB},
    [TABLE_EXPORTED_TYPE] = {U32, U32, STRING, STRING, IMPLEMENTATION},
    [TABLE_MANIFEST_RESOURCE] = {U32, U32, STRING, IMPLEMENTATION},
    [TABLE_NESTED_CLASS] = {ROW(TYPE_DEF), ROW(TYPE_DEF)},
    [TABLE_GENERIC_PARAM] = {U16, U16, TYPE_OR_METHOD_DEF, STRING},
    [TABLE_METHOD_SPEC] = {METHOD_DEF_OR_REF, BLOB},
    [TABLE_GENERIC_PARAM_CONSTRAINT] = {ROW(GENERIC_PARAM), TYPE_DEF_OR_REF},
    [TABLE_DOCUMENT] = {BLOB, GUID, BLOB, GUID},
    [TABLE_METHOD_DEBUG_INFO] = {ROW(DOCUMENT), BLOB},
    [TABLE_LOCAL_SCOPE] = {ROW(METHOD_DEF), ROW(IMPORT_SCOPE), ROW(LOCAL_VARIABLE),
                           ROW(LOCAL_CONSTANT), U32, U32},
    [TABLE_LOCAL_VARIABLE] = {U16, U16, STRING},
    [TABLE_LOCAL_CONSTANT] = {STRING, BLOB},
    [TABLE_IMPORT_SCOPE] = {ROW(IMPORT_SCOPE), BLOB},
    [TABLE_STATE_MACHINE_METHOD] = {ROW(METHOD_DEF), ROW(METHOD_DEF)},
    [TABLE_CUSTOM_DEBUG_INFO] = {HAS_DEBUG_INFO, GUID, BLOB},
};
/* clang-format on */

static uint32_t fail(struct metadata *metadata)
{
    metadata->failed = true;
    return 0;
}

static bool is_wide(const struct metadata *metadata, unsigned kind, uint8_t heap_sizes)
{
    switch (kind) {
    case U32:
        return true;
    case STRING:
        return heap_sizes & WIDE_STRINGS;
    case GUID:
        return heap_sizes & WIDE_GUIDS;
    case BLOB:
        return heap_sizes & WIDE_BLOBS;
    default:
        break;
    }
    uint64_t tables = kind < U16 ? UINT64_C(1) << (kind - 1) : CODED[kind].tables;
    for (; tables; tables &= tables - 1) {
        if (metadata->tables[__builtin_ctzll(tables)].count >> (16 - CODED[kind].tag_bits))
            return true;
    }
    return false;
}

void metadata_lay_out(struct metadata *metadata, uint8_t heap_sizes, bool wide)
{
    uint8_t sizes[KIND_COUNT] = {0};
    for (unsigned kind = END + 1; kind < KIND_COUNT; kind++)
        sizes[kind] = kind != U16 && (wide || is_wide(metadata, kind, heap_sizes)) ? 4 : 2;
    for (unsigned table = 0; table < TABLE_COUNT; table++) {
        uint8_t *starts = metadata->tables[table].starts;
        for (unsigned column = 0; column < METADATA_MAX_COLUMNS; column++)
            starts[column + 1] = starts[column] + sizes[SCHEMA[table][column]];
    }
}

/* Reads one count for each bit of `present`. Returns the address after them. */
static uint64_t read_counts(struct metadata *metadata, uint64_t present, uint64_t address)
{
    for (; present; present &= present - 1, address += 4) {
        unsigned table = __builtin_ctzll(present);
        uint32_t count = memory_u32(metadata->memory, address);
        if (table >= TABLE_COUNT || !SCHEMA[table][0] || count > MAX_ROWS)
            return fail(metadata);
        metadata->tables[table].count = count;
    }
    return address;
}

static bool read_tables(struct metadata *metadata, struct span stream, bool wide)
{
    struct memory *memory = metadata->memory;
    /* A PDB points into its assembly's tables, so it has their counts, after its id and a token. */
    uint64_t foreign = metadata->pdb.address + PDB_ID_SIZE + 4;
    if (metadata->pdb.size)
        read_counts(metadata, memory_u64(memory, foreign), foreign + 8);

    uint8_t heap_sizes = memory_u8(memory, stream.address + 6);
    uint64_t present = memory_u64(memory, stream.address + 8);
    metadata->sorted = memory_u64(memory, stream.address + 16);
    uint64_t address = read_counts(metadata, present, stream.address + 24);
    address += heap_sizes & EXTRA_DATA ? 4 : 0;
    metadata_lay_out(metadata, heap_sizes, wide);
    for (unsigned table = 0; table < TABLE_COUNT; table++) {
        struct metadata_rows *rows = &metadata->tables[table];
        if (!(present >> table & 1))
            rows->count = 0;
        rows->address = address;
        address += (uint64_t)rows->count * rows->starts[METADATA_MAX_COLUMNS];
    }
    /* Writers leave a little padding. More means that a count is wrong, and with it every table
     * that follows. */
    uint64_t end = stream.address + stream.size;
    return !metadata->failed && address <= end && end - address < 16;
}

bool metadata_open(struct metadata *metadata, struct memory *memory, struct span root)
{
    *metadata = (struct metadata){.memory = memory};
    uint8_t header[512];
    struct cursor in = cursor_over(header, MIN(root.size, sizeof header));
    if (!memory_read(memory, root.address, header, in.size) || cursor_u32(&in) != ROOT_MAGIC)
        return false;
    cursor_seek(&in, 12);
    cursor_bytes(&in, (size_t)cursor_u32(&in) + 2); /* version and flags */

    struct span tables = {0};
    bool wide = false;
    for (unsigned left = cursor_u16(&in); left; left--) {
        uint64_t offset = cursor_u32(&in);
        struct span stream = {root.address + offset, cursor_u32(&in)};
        const char *name = cursor_string(&in);
        cursor_seek(&in, roundup(in.offset, 4));
        if (in.failed || offset + stream.size > root.size)
            return false;
        if (strcmp(name, "#~") == 0 || strcmp(name, "#-") == 0)
            tables = stream;
        else if (strcmp(name, "#Strings") == 0)
            metadata->strings = stream;
        else if (strcmp(name, "#Blob") == 0)
            metadata->blobs = stream;
        else if (strcmp(name, "#GUID") == 0)
            metadata->guids = stream;
        else if (strcmp(name, "#Pdb") == 0)
            metadata->pdb = stream;
        else if (strcmp(name, "#JTD") == 0)
            wide = true;
    }
    return tables.size && read_tables(metadata, tables, wide);
}

uint32_t metadata_cell(struct metadata *metadata, enum metadata_column column, uint32_t row)
{
    const struct metadata_rows *rows = &metadata->tables[column / 16];
    const uint8_t *start = &rows->starts[column % 16];
    uint64_t address = rows->address + (row - UINT64_C(1)) * rows->starts[METADATA_MAX_COLUMNS];
    uint32_t value = 0;
    if (!row || row > rows->count ||
        !memory_read(metadata->memory, address + start[0], &value, start[1] - start[0]))
        return fail(metadata);
    return value;
}

char *metadata_string(struct metadata *metadata, enum metadata_column column, uint32_t row,
                      char into[METADATA_MAX_NAME])
{
    uint32_t index = metadata_cell(metadata, column, row);
    uint32_t left = index < metadata->strings.size ? metadata->strings.size - index : 0;
    /* Most names are short. */
    for (size_t size = 64; size <= METADATA_MAX_NAME; size *= 4) {
        size_t got = metadata->memory->read(metadata->memory, metadata->strings.address + index,
                                            into, MIN(size, left));
        if (memchr(into, 0, got))
            return into;
    }
    into[0] = (char)fail(metadata);
    return into;
}

uint32_t metadata_compressed(struct cursor *in)
{
    uint32_t value = cursor_u8(in);
    if (value < 0x80)
        return value;
    in->failed |= value >= 0xe0;
    unsigned more = value < 0xc0 ? 1 : 3;
    for (value &= 0x3f; more; more--)
        value = value << 8 | cursor_u8(in);
    return in->failed ? 0 : value;
}

struct span metadata_blob(struct metadata *metadata, uint32_t index)
{
    uint8_t prefix[4];
    uint64_t address = metadata->blobs.address + index;
    struct cursor in = cursor_over(
        prefix, metadata->memory->read(metadata->memory, address, prefix, sizeof prefix));
    uint32_t size = metadata_compressed(&in);
    if (in.failed || (uint64_t)index + in.offset + size > metadata->blobs.size)
        return (struct span){.size = fail(metadata)};
    return (struct span){address + in.offset, size};
}

struct cursor metadata_blob_copy(struct metadata *metadata, enum metadata_column column,
                                 uint32_t row, uint8_t *into, size_t capacity)
{
    struct span blob = metadata_blob(metadata, metadata_cell(metadata, column, row));
    if (blob.size > capacity || !memory_read(metadata->memory, blob.address, into, blob.size))
        return (struct cursor){.failed = true};
    return cursor_over(into, blob.size);
}

/* How many rows of an ascending column have a cell below `key`. */
static uint32_t count_below(struct metadata *metadata, enum metadata_column column, uint32_t key)
{
    uint32_t low = 0, high = metadata->tables[column / 16].count;
    while (low < high) {
        uint32_t middle = low + (high - low) / 2;
        if (metadata_cell(metadata, column, middle + 1) < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint32_t metadata_find(struct metadata *metadata, enum metadata_column column, uint32_t key,
                       uint32_t after)
{
    uint32_t count = metadata->tables[column / 16].count;
    if (metadata->sorted >> (column / 16) & 1) {
        uint32_t row = (after ? after : count_below(metadata, column, key)) + 1;
        return row <= count && metadata_cell(metadata, column, row) == key ? row : 0;
    }
    if (count > MAX_UNSORTED)
        return fail(metadata);
    for (uint32_t row = after + 1; row <= count; row++) {
        if (metadata_cell(metadata, column, row) == key)
            return row;
    }
    return 0;
}

struct metadata_list metadata_list(struct metadata *metadata, enum metadata_column column,
                                   uint32_t row)
{
    struct metadata_list list = {.table = SCHEMA[column / 16][column % 16] - 1};
    uint32_t limit = metadata->tables[list.table].count + 1;
    list.first = metadata_cell(metadata, column, row);
    list.end = row < metadata->tables[column / 16].count ? metadata_cell(metadata, column, row + 1)
                                                         : limit;
    if (list.first > list.end || list.end > limit || list.end - list.first > UINT16_MAX)
        list.first = list.end = fail(metadata);
    return list;
}

/* Metadata that was written out of order reaches a list's rows through the table before theirs. */
uint32_t metadata_list_row(struct metadata *metadata, struct metadata_list list, uint32_t position)
{
    unsigned pointers = list.table - 1;
    return metadata->tables[pointers].count ? metadata_cell(metadata, pointers * 16, position)
                                            : position;
}

uint32_t metadata_take_param(struct metadata *metadata, struct metadata_list *list,
                             uint32_t position)
{
    for (; list->first < list->end; list->first++) {
        uint32_t row = metadata_list_row(metadata, *list, list->first);
        uint32_t sequence = metadata_cell(metadata, PARAM_SEQUENCE, row);
        if (sequence >= position)
            return sequence == position ? row : 0;
    }
    return 0;
}

uint32_t metadata_method_owner(struct metadata *metadata, uint32_t method)
{
    if (metadata->tables[TABLE_METHOD_PTR].count)
        method = metadata_find(metadata, METHOD_PTR_METHOD, method, 0);
    uint32_t type = count_below(metadata, TYPE_DEF_METHODS, method + 1);
    return type ? type : fail(metadata);
}

uint32_t metadata_outer_type(struct metadata *metadata, uint32_t type)
{
    uint32_t row = metadata_find(metadata, NESTED_CLASS_INNER, type, 0);
    return row ? metadata_cell(metadata, NESTED_CLASS_OUTER, row) : 0;
}
