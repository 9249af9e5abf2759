/* The tables and heaps of ECMA-335 metadata (II.22, II.24) and of portable PDBs, read cell by cell
 * where they lie. As with a cursor, a bad read yields zeros and sets `failed`: clear it before a
 * look-up and check it after. */
#pragma once
#include "base/cursor.h"
#include "metadata/pe.h"

/* clang-format off */
enum metadata_table {
    TABLE_MODULE, TABLE_TYPE_REF, TABLE_TYPE_DEF, TABLE_FIELD_PTR, TABLE_FIELD, TABLE_METHOD_PTR,
    TABLE_METHOD_DEF, TABLE_PARAM_PTR, TABLE_PARAM, TABLE_INTERFACE_IMPL, TABLE_MEMBER_REF,
    TABLE_CONSTANT, TABLE_CUSTOM_ATTRIBUTE, TABLE_FIELD_MARSHAL, TABLE_DECL_SECURITY,
    TABLE_CLASS_LAYOUT, TABLE_FIELD_LAYOUT, TABLE_STANDALONE_SIG, TABLE_EVENT_MAP, TABLE_EVENT_PTR,
    TABLE_EVENT, TABLE_PROPERTY_MAP, TABLE_PROPERTY_PTR, TABLE_PROPERTY, TABLE_METHOD_SEMANTICS,
    TABLE_METHOD_IMPL, TABLE_MODULE_REF, TABLE_TYPE_SPEC, TABLE_IMPL_MAP, TABLE_FIELD_RVA,
    TABLE_ENC_LOG, TABLE_ENC_MAP, TABLE_ASSEMBLY, TABLE_ASSEMBLY_PROCESSOR, TABLE_ASSEMBLY_OS,
    TABLE_ASSEMBLY_REF, TABLE_ASSEMBLY_REF_PROCESSOR, TABLE_ASSEMBLY_REF_OS, TABLE_FILE,
    TABLE_EXPORTED_TYPE, TABLE_MANIFEST_RESOURCE, TABLE_NESTED_CLASS, TABLE_GENERIC_PARAM,
    TABLE_METHOD_SPEC, TABLE_GENERIC_PARAM_CONSTRAINT,
    TABLE_DOCUMENT = 0x30, TABLE_METHOD_DEBUG_INFO, TABLE_LOCAL_SCOPE, TABLE_LOCAL_VARIABLE,
    TABLE_LOCAL_CONSTANT, TABLE_IMPORT_SCOPE, TABLE_STATE_MACHINE_METHOD, TABLE_CUSTOM_DEBUG_INFO,
    TABLE_COUNT
};

/* The columns in use: a table's number, times 16, plus the column's position. */
enum metadata_column {
    MODULE_NAME = TABLE_MODULE * 16 + 1, MODULE_MVID,
    TYPE_REF_SCOPE = TABLE_TYPE_REF * 16, TYPE_REF_NAME, TYPE_REF_NAMESPACE,
    TYPE_DEF_NAME = TABLE_TYPE_DEF * 16 + 1, TYPE_DEF_NAMESPACE, TYPE_DEF_EXTENDS,
    TYPE_DEF_FIELDS, TYPE_DEF_METHODS,
    FIELD_NAME = TABLE_FIELD * 16 + 1, FIELD_SIGNATURE,
    METHOD_PTR_METHOD = TABLE_METHOD_PTR * 16,
    METHOD_DEF_RVA = TABLE_METHOD_DEF * 16, METHOD_DEF_IMPLEMENTATION, METHOD_DEF_FLAGS,
    METHOD_DEF_NAME, METHOD_DEF_SIGNATURE, METHOD_DEF_PARAMS,
    PARAM_PTR_PARAM = TABLE_PARAM_PTR * 16,
    PARAM_FLAGS = TABLE_PARAM * 16, PARAM_SEQUENCE, PARAM_NAME,
    MEMBER_REF_CLASS = TABLE_MEMBER_REF * 16, MEMBER_REF_NAME, MEMBER_REF_SIGNATURE,
    CONSTANT_PARENT = TABLE_CONSTANT * 16 + 1, CONSTANT_VALUE,
    CUSTOM_ATTRIBUTE_PARENT = TABLE_CUSTOM_ATTRIBUTE * 16, CUSTOM_ATTRIBUTE_CONSTRUCTOR,
    CUSTOM_ATTRIBUTE_VALUE,
    STANDALONE_SIGNATURE = TABLE_STANDALONE_SIG * 16,
    TYPE_SPEC_SIGNATURE = TABLE_TYPE_SPEC * 16,
    ASSEMBLY_REF_NAME = TABLE_ASSEMBLY_REF * 16 + 6,
    METHOD_SPEC_METHOD = TABLE_METHOD_SPEC * 16,
    ASSEMBLY_PUBLIC_KEY = TABLE_ASSEMBLY * 16 + 6, ASSEMBLY_NAME,
    NESTED_CLASS_INNER = TABLE_NESTED_CLASS * 16, NESTED_CLASS_OUTER,
    GENERIC_PARAM_NUMBER = TABLE_GENERIC_PARAM * 16,
    GENERIC_PARAM_OWNER = TABLE_GENERIC_PARAM * 16 + 2, GENERIC_PARAM_NAME,
    DOCUMENT_NAME = TABLE_DOCUMENT * 16,
    METHOD_DEBUG_DOCUMENT = TABLE_METHOD_DEBUG_INFO * 16, METHOD_DEBUG_POINTS,
};
/* clang-format on */

/* A token is a table's number and a row. */
static inline uint32_t token_of(enum metadata_table table, uint32_t row)
{
    return (uint32_t)table << 24 | row;
}

static inline enum metadata_table token_table(uint32_t token)
{
    return token >> 24;
}

static inline uint32_t token_row(uint32_t token)
{
    return token & 0xffffff;
}

enum { METADATA_MAX_COLUMNS = 9, METADATA_MAX_NAME = 1024 };

struct metadata {
    struct memory *memory;
    struct span strings, blobs, guids, pdb;
    struct metadata_rows {
        uint64_t address;
        uint32_t count;
        uint8_t starts[METADATA_MAX_COLUMNS + 1]; /* of each column; the last is the row's size */
    } tables[TABLE_COUNT];
    uint64_t sorted; /* a bit for each table */
    bool failed;
};

/* `root` begins with "BSJB". */
bool metadata_open(struct metadata *metadata, struct memory *memory, struct span root);

/* Works out each table's columns from the row counts. `heap_sizes` is the field of II.24.2.6;
 * `wide` makes every index 4 bytes. For metadata that has no root. */
void metadata_lay_out(struct metadata *metadata, uint8_t heap_sizes, bool wide);

/* Rows count from 1. */
uint32_t metadata_cell(struct metadata *metadata, enum metadata_column column, uint32_t row);

/* The string that a cell points at. Returns `into`. */
char *metadata_string(struct metadata *metadata, enum metadata_column column, uint32_t row,
                      char into[METADATA_MAX_NAME]);

/* Where the blob at this index of the heap lies. */
struct span metadata_blob(struct metadata *metadata, uint32_t index);

/* A cursor over a copy, in `into`, of the blob that a cell points at; failed if it does not fit. */
struct cursor metadata_blob_copy(struct metadata *metadata, enum metadata_column column,
                                 uint32_t row, uint8_t *into, size_t capacity);

/* The first row after `after` whose cell in the table's key column equals `key`, or 0. */
uint32_t metadata_find(struct metadata *metadata, enum metadata_column column, uint32_t key,
                       uint32_t after);

/* The rows that a list column, such as TYPE_DEF_METHODS, gives to `row`. Pass each position from
 * `first` to below `end` through metadata_list_row. */
struct metadata_list {
    uint32_t first, end;
    enum metadata_table table;
};

struct metadata_list metadata_list(struct metadata *metadata, enum metadata_column column,
                                   uint32_t row);
uint32_t metadata_list_row(struct metadata *metadata, struct metadata_list list, uint32_t position);

/* Takes the row of Param for the parameter at `position`, from 1, off the front of a method's list;
 * 0 if it has none. */
uint32_t metadata_take_param(struct metadata *metadata, struct metadata_list *list,
                             uint32_t position);

/* The type that declares a method, and the one that encloses a type (0 if it is not nested). */
uint32_t metadata_method_owner(struct metadata *metadata, uint32_t method);
uint32_t metadata_outer_type(struct metadata *metadata, uint32_t type);

/* A compressed unsigned integer of a blob (II.23.2). */
uint32_t metadata_compressed(struct cursor *in);
