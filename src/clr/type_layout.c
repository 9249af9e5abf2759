#include "clr/type_layout.h"

#include "base/alloc.h"

#define NONE LAYOUT_NONE
/* clang-format off */
#define ROW(member, ...) {offsetof(struct type_layout, member), __VA_ARGS__}
/* clang-format on */

static const struct layout_row rows[] = {
    ROW(module_name, "Module", "SimpleName", 264, 264, 192),
    ROW(module_path, "Module", "Path", NONE, 272, NONE),
    ROW(module_file, "Module", "PEAssembly", 272, 280, NONE),
    ROW(module_types, "Module", "TypeDefToMethodTableMap", 752, 624, NONE),
    ROW(module_statics, "Module", "DomainLocalModule", 1224, NONE, NONE),
    ROW(map_next, "ModuleLookupMap", "Next", 0, 0, NONE),
    ROW(map_table, "ModuleLookupMap", "TableData", 8, 8, NONE),
    ROW(map_count, "ModuleLookupMap", "Count", 16, 16, NONE),
    ROW(file_image, "PEAssembly", "PEImage", 8, 8, NONE),
    ROW(file_importer, "PEAssembly", "MDImport", 24, 24, 24),
    ROW(image_path, "PEImage", "Path", 16, NONE, NONE),
    ROW(image_layout, "PEImage", "LoadedImageLayout", 120, 120, NONE),
    ROW(layout_base, "PEImageLayout", "Base", 8, 8, NONE),

    ROW(table_flags, "MethodTable", "MTFlags", 0, 0, NONE),
    ROW(table_base_size, "MethodTable", "BaseSize", 4, 4, NONE),
    ROW(table_token, "MethodTable", "MTFlags2", 8, 8, NONE),
    ROW(table_virtual_count, "MethodTable", "NumVirtuals", 12, 12, NONE),
    ROW(table_parent, "MethodTable", "ParentMethodTable", 16, 16, NONE),
    ROW(table_module, "MethodTable", "Module", 24, 24, NONE),
    ROW(table_auxiliary, "MethodTable", "AuxiliaryData", NONE, 32, NONE),
    ROW(table_class, "MethodTable", "EEClassOrCanonMT", 40, 40, NONE),
    ROW(table_dictionaries, "MethodTable", "PerInstInfo", 48, 48, NONE),
    ROW(dictionary_count, "GenericsDictInfo", "NumDicts", 4, 4, NONE),
    ROW(dictionary_argument_count, "GenericsDictInfo", "NumTypeArgs", 6, 6, NONE),
    ROW(class_fields, "EEClass", "FieldDescList", 24, 24, NONE),
    ROW(statics_size, "DynamicStaticsInfo", "!", NONE, 24, NONE),
    ROW(statics_objects, "DynamicStaticsInfo", "GCStatics", 32, 0, NONE),
    ROW(description_element, "TypeDesc", "TypeAndFlags", 0, 0, NONE),
    ROW(description_argument, "ParamTypeDesc", "TypeArg", 8, 16, NONE),

    ROW(method_token, "MethodDesc", "Flags3AndTokenRemainder", 0, 0, NONE),
    ROW(method_chunk_index, "MethodDesc", "ChunkIndex", 2, 2, NONE),
    ROW(method_slot, "MethodDesc", "Slot", 4, 4, NONE),
    ROW(method_flags, "MethodDesc", "Flags", 6, 6, NONE),
    ROW(chunk_size, "MethodDescChunk", "!", 24, 24, NONE),
    ROW(chunk_table, "MethodDescChunk", "MethodTable", 0, 0, NONE),
    ROW(chunk_last_index, "MethodDescChunk", "Size", 16, 16, NONE),
    ROW(chunk_token, "MethodDescChunk", "FlagsAndTokenRange", 18, 18, NONE),
    ROW(instance_arguments, "InstantiatedMethodDesc", "PerInstInfo", 16, 24, NONE),
    ROW(instance_argument_count, "InstantiatedMethodDesc", "NumGenericArgs", 26, 34, NONE),
    ROW(stored_signature, "StoredSigMethodDesc", "Sig", 8, 16, NONE),
    ROW(stored_signature_size, "StoredSigMethodDesc", "cSig", 16, 24, NONE),
    ROW(stored_flags, "StoredSigMethodDesc", "ExtendedFlags", 20, 28, NONE),
    ROW(dynamic_name, "DynamicMethodDesc", "MethodName", 24, 32, NONE),
};

void type_layout_fill(struct type_layout *layout, const struct layout_source *source)
{
    layout_fill(source, rows, COUNT_OF(rows), layout);
}

uint64_t member_pointer(struct memory *memory, uint64_t address, uint32_t offset)
{
    return address && offset != LAYOUT_NONE ? memory_u64(memory, address + offset) : 0;
}
