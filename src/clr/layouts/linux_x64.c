/* CoreCLR on Linux x86-64. The columns are .NET 8, 9, 10, and 11 or later. Where a row names a type
 * and a field, the last two count only if the runtime's descriptor leaves that out. */
#include "base/alloc.h"
#include "clr/layouts/table.h"

#define NONE LAYOUT_NONE

// clang-format off
#define ROW(member, type, field, ...) {offsetof(struct clr_layout, member), type, field, {__VA_ARGS__}}
#define UNDESCRIBED(member, ...) ROW(member, NULL, NULL, __VA_ARGS__)
#define FIXED(member, value) UNDESCRIBED(member, value, value, value, value)
#define GLOBAL(member, ...) {offsetof(struct clr_layout, globals.member), __VA_ARGS__}
// clang-format on

static const struct layout_row rows[] = {
    FIXED(code.map_top_shift, 49),
    FIXED(code.map_leaf_shift, 17),
    ROW(code.fragment_next, "RangeSectionFragment", "Next", 0, 0, NONE, NONE),
    ROW(code.fragment_begin, "RangeSectionFragment", "RangeBegin", 8, 8, NONE, NONE),
    ROW(code.fragment_end, "RangeSectionFragment", "RangeEndOpen", 16, 16, NONE, NONE),
    ROW(code.fragment_section, "RangeSectionFragment", "RangeSection", 24, 24, NONE, NONE),
    ROW(code.section_begin, "RangeSection", "RangeBegin", 0, 0, NONE, NONE),
    ROW(code.section_end, "RangeSection", "RangeEndOpen", 8, 8, NONE, NONE),
    ROW(code.section_flags, "RangeSection", "Flags", 16, 16, NONE, NONE),
    ROW(code.section_module, "RangeSection", "R2RModule", 32, 32, NONE, NONE),
    ROW(code.section_heap, "RangeSection", "HeapList", 40, 40, NONE, NONE),
    ROW(code.heap_map_base, "CodeHeapListNode", "MapBase", 32, 32, NONE, NONE),
    ROW(code.heap_map, "CodeHeapListNode", "HeaderMap", 40, 40, NONE, NONE),
    ROW(code.header_method, "RealCodeHeader", "MethodDesc", 24, 24, NONE, NONE),
    ROW(code.header_function_count, "RealCodeHeader", "NumUnwindInfos", 32, 32, NONE, NONE),
    ROW(code.header_functions, "RealCodeHeader", "UnwindInfos", 36, 36, NONE, NONE),
    ROW(code.module_r2r_info, "Module", "ReadyToRunInfo", 1152, 984, NONE, NONE),
    ROW(code.r2r_header, "ReadyToRunInfo", "ReadyToRunHeader", 16, 16, NONE, NONE),
    ROW(code.r2r_composite, "ReadyToRunInfo", "CompositeInfo", 40, 40, NONE, NONE),
    ROW(code.r2r_functions, "ReadyToRunInfo", "RuntimeFunctions", 80, 80, NONE, NONE),
    ROW(code.r2r_function_count, "ReadyToRunInfo", "NumRuntimeFunctions", 88, 88, NONE, NONE),
    ROW(code.r2r_entry_points, "ReadyToRunInfo", "EntryPointToMethodDescMap", 432, 432, NONE, NONE),
    ROW(code.hash_map_buckets, "HashMap", "Buckets", 16, 16, NONE, NONE),

    UNDESCRIBED(debug.bounds_format, BOUNDS_NIBBLES, BOUNDS_NIBBLES, BOUNDS_PACKED,
                BOUNDS_SIX_SIZES),
    UNDESCRIBED(debug.patchpoint_locals, 8, 8, 16, NONE),

    ROW(thread.store_first, "ThreadStore", "FirstThreadLink", 160, 160, 88, NONE),
    ROW(thread.store_count, "ThreadStore", "ThreadCount", 184, 184, 112, NONE),
    ROW(thread.link, "Thread", "LinkNext", 232, 112, 112, NONE),
    ROW(thread.os_id, "Thread", "OSId", 424, 296, 296, NONE),
    ROW(thread.managed_id, "Thread", "Id", 32, 16, 16, NONE),
    ROW(thread.cooperative, "Thread", "PreemptiveGCDisabled", 12, 4, 4, NONE),
    ROW(thread.blocking_item, "Thread", "DebugBlockingInfo", 1192, 1032, 672, NONE),
    ROW(thread.object, "Thread", "ExposedObject", 432, 304, 304, NONE),
    ROW(thread.locals, "Thread", "RuntimeThreadLocals", NONE, 32, 32, NONE),
    ROW(thread.allocation, "RuntimeThreadLocals", "AllocContext", 88, 0, 0, NONE),
    ROW(thread.last_thrown, "Thread", "LastThrownObject", 464, 336, 336, NONE),
    FIXED(thread.holder_after_count, 32),
    UNDESCRIBED(thread.links_are_inner, true, true, true, false),
    UNDESCRIBED(thread.fail_fast_has_frame, false, true, true, true),

    /* From .NET 11 a Monitor is a Lock, and these are no longer read. */
    FIXED(lock.item_sync_block, 0),
    FIXED(lock.item_is_wait, 16),
    FIXED(lock.block_state, 0),
    FIXED(lock.block_owner, 8),
    FIXED(lock.block_owner_os_id, 16),
    FIXED(lock.block_table_index, 28),

    ROW(lock.block_lock, "SyncBlock", "Lock", NONE, NONE, NONE, NONE),
    UNDESCRIBED(lock.monitor_owner_form, OWNER_THREAD_ADDRESS, OWNER_THREAD_ADDRESS,
                OWNER_MANAGED_ID, OWNER_MANAGED_ID),
    UNDESCRIBED(lock.lock_owner_form, OWNER_OS_ID, OWNER_OS_ID, OWNER_OS_ID, OWNER_MANAGED_ID),
    UNDESCRIBED(lock.join_awaits_event, false, false, false, true),

    FIXED(exception.trace_header_size, 16),
    FIXED(exception.trace_frame_size, 32),

    ROW(type.module_name, "Module", "SimpleName", 264, 264, 192, NONE),
    ROW(type.module_path, "Module", "Path", NONE, 272, NONE, NONE),
    ROW(type.module_file, "Module", "PEAssembly", 272, 280, NONE, NONE),
    ROW(type.module_types, "Module", "TypeDefToMethodTableMap", 752, 624, NONE, NONE),
    ROW(type.module_statics, "Module", "DomainLocalModule", 1224, NONE, NONE, NONE),
    ROW(type.map_next, "ModuleLookupMap", "Next", 0, 0, NONE, NONE),
    ROW(type.map_table, "ModuleLookupMap", "TableData", 8, 8, NONE, NONE),
    ROW(type.map_count, "ModuleLookupMap", "Count", 16, 16, NONE, NONE),
    ROW(type.file_image, "PEAssembly", "PEImage", 8, 8, NONE, NONE),
    ROW(type.file_importer, "PEAssembly", "MDImport", 24, 24, 24, NONE),
    ROW(type.image_path, "PEImage", "Path", 16, NONE, NONE, NONE),
    ROW(type.image_layout, "PEImage", "LoadedImageLayout", 120, 120, NONE, NONE),
    ROW(type.layout_base, "PEImageLayout", "Base", 8, 8, NONE, NONE),

    ROW(type.table_flags, "MethodTable", "MTFlags", 0, 0, NONE, NONE),
    ROW(type.table_base_size, "MethodTable", "BaseSize", 4, 4, NONE, NONE),
    ROW(type.table_token, "MethodTable", "MTFlags2", 8, 8, NONE, NONE),
    ROW(type.table_virtual_count, "MethodTable", "NumVirtuals", 12, 12, NONE, NONE),
    ROW(type.table_parent, "MethodTable", "ParentMethodTable", 16, 16, NONE, NONE),
    ROW(type.table_module, "MethodTable", "Module", 24, 24, NONE, NONE),
    ROW(type.table_auxiliary, "MethodTable", "AuxiliaryData", NONE, 32, NONE, NONE),
    ROW(type.table_class, "MethodTable", "EEClassOrCanonMT", 40, 40, NONE, NONE),
    ROW(type.table_dictionaries, "MethodTable", "PerInstInfo", 48, 48, NONE, NONE),
    ROW(type.dictionary_count, "GenericsDictInfo", "NumDicts", 4, 4, NONE, NONE),
    ROW(type.dictionary_argument_count, "GenericsDictInfo", "NumTypeArgs", 6, 6, NONE, NONE),
    ROW(type.class_fields, "EEClass", "FieldDescList", 24, 24, NONE, NONE),
    ROW(type.statics_size, "DynamicStaticsInfo", "!", NONE, 24, NONE, NONE),
    ROW(type.statics_objects, "DynamicStaticsInfo", "GCStatics", 32, 0, NONE, NONE),
    ROW(type.description_element, "TypeDesc", "TypeAndFlags", 0, 0, NONE, NONE),
    ROW(type.description_argument, "ParamTypeDesc", "TypeArg", 8, 16, NONE, NONE),

    ROW(type.method_token, "MethodDesc", "Flags3AndTokenRemainder", 0, 0, NONE, NONE),
    ROW(type.method_chunk_index, "MethodDesc", "ChunkIndex", 2, 2, NONE, NONE),
    ROW(type.method_slot, "MethodDesc", "Slot", 4, 4, NONE, NONE),
    ROW(type.method_flags, "MethodDesc", "Flags", 6, 6, NONE, NONE),
    ROW(type.chunk_size, "MethodDescChunk", "!", 24, 24, NONE, NONE),
    ROW(type.chunk_table, "MethodDescChunk", "MethodTable", 0, 0, NONE, NONE),
    ROW(type.chunk_last_index, "MethodDescChunk", "Size", 16, 16, NONE, NONE),
    ROW(type.chunk_token, "MethodDescChunk", "FlagsAndTokenRange", 18, 18, NONE, NONE),
    ROW(type.instance_arguments, "InstantiatedMethodDesc", "PerInstInfo", 16, 24, NONE, NONE),
    ROW(type.instance_argument_count, "InstantiatedMethodDesc", "NumGenericArgs", 26, 34, NONE,
        NONE),
    ROW(type.stored_signature, "StoredSigMethodDesc", "Sig", 8, 16, NONE, NONE),
    ROW(type.stored_signature_size, "StoredSigMethodDesc", "cSig", 16, 24, NONE, NONE),
    ROW(type.stored_flags, "StoredSigMethodDesc", "ExtendedFlags", 20, 28, NONE, NONE),
    ROW(type.dynamic_name, "DynamicMethodDesc", "MethodName", 24, 32, NONE, NONE),
    UNDESCRIBED(type.token_shift, 16, 8, 8, 8),
    FIXED(type.dictionary_header_size, 8),
    FIXED(type.field_size, 16),
    FIXED(type.field_identity, 8),
    FIXED(type.field_place, 12),
    FIXED(type.method_alignment, 8),

    FIXED(emitted.importer_database, 16),
    FIXED(emitted.heap_sizes, 14),
    FIXED(emitted.counts, 32),
    FIXED(emitted.definitions, 224),
    FIXED(emitted.definition_size, 16),
    FIXED(emitted.definition_row_size, 10),
    FIXED(emitted.table_pools, 1376),
    FIXED(emitted.table_pool_size, 80),
    FIXED(emitted.strings, 5336),
    FIXED(emitted.blobs, 5464),
    FIXED(emitted.segment_next, 8),
    FIXED(emitted.segment_used, 20),
};

static const struct global_row globals[] = {
    GLOBAL(range_map, "ExecutionManagerCodeRangeMapAddress", 0, 0, 1),
    GLOBAL(thread_store, "ThreadStore", 16, 16, 1),
    GLOBAL(finalizer_thread, "FinalizerThread", 17, 17, 1),
    GLOBAL(gc_thread, "GCThread", 18, 18, 1),
    GLOBAL(object_method_table, "ObjectMethodTable", 40, 43, 1),
    GLOBAL(sync_tables, "SyncTableEntries", 64, 64, 37),
};

const struct layout_table layouts_linux_x64 = {rows, COUNT_OF(rows), globals, COUNT_OF(globals)};
