/* Byte offsets in the runtime's modules, types and methods. */
#pragma once
#include "clr/layout.h"

struct type_layout {
    uint32_t module_name, module_path, module_file, module_types, module_statics;
    uint32_t map_next, map_table, map_count;
    uint32_t file_image, file_importer;
    uint32_t image_path, image_layout, layout_base;

    uint32_t table_flags, table_base_size, table_token, table_virtual_count, table_parent;
    uint32_t table_module, table_auxiliary, table_class, table_dictionaries;
    uint32_t dictionary_count, dictionary_argument_count;
    uint32_t class_fields, statics_size, statics_objects;
    uint32_t description_element, description_argument;

    uint32_t method_token, method_chunk_index, method_slot, method_flags;
    uint32_t chunk_size, chunk_table, chunk_last_index, chunk_token;
    uint32_t instance_arguments, instance_argument_count;
    uint32_t stored_signature, stored_signature_size, stored_flags, dynamic_name;
};

/* What the runtime does not tell is LAYOUT_NONE, which costs only what depends on it. */
void type_layout_fill(struct type_layout *layout, const struct layout_source *source);

/* A member of the structure at `address`; 0 if there is no structure or no such member. */
uint64_t member_pointer(struct memory *memory, uint64_t address, uint32_t offset);
