#include "runtime/clr.h"

#include <errno.h>
#include <stddef.h>

#include "base/alloc.h"
#include "os/rights.h"
#include "runtime/code_map.h"

enum { IMAGE_CACHE_PAGES = 1024 };

#define ROW(member, type, field, on_8, on_9)                                                       \
    {                                                                                              \
        offsetof(struct code_layout, member), type, field, on_8, on_9, LAYOUT_NONE                 \
    }

static const struct layout_row code_rows[] = {
    ROW(fragment_next, "RangeSectionFragment", "Next", 0, 0),
    ROW(fragment_begin, "RangeSectionFragment", "RangeBegin", 8, 8),
    ROW(fragment_end, "RangeSectionFragment", "RangeEndOpen", 16, 16),
    ROW(fragment_section, "RangeSectionFragment", "RangeSection", 24, 24),
    ROW(section_begin, "RangeSection", "RangeBegin", 0, 0),
    ROW(section_end, "RangeSection", "RangeEndOpen", 8, 8),
    ROW(section_flags, "RangeSection", "Flags", 16, 16),
    ROW(section_module, "RangeSection", "R2RModule", 32, 32),
    ROW(section_heap, "RangeSection", "HeapList", 40, 40),
    ROW(heap_map_base, "CodeHeapListNode", "MapBase", 32, 32),
    ROW(heap_map, "CodeHeapListNode", "HeaderMap", 40, 40),
    ROW(header_method, "RealCodeHeader", "MethodDesc", 24, 24),
    ROW(header_function_count, "RealCodeHeader", "NumUnwindInfos", 32, 32),
    ROW(header_functions, "RealCodeHeader", "UnwindInfos", 36, 36),
    ROW(module_r2r_info, "Module", "ReadyToRunInfo", 1152, 984),
    ROW(r2r_header, "ReadyToRunInfo", "ReadyToRunHeader", 16, 16),
    ROW(r2r_composite, "ReadyToRunInfo", "CompositeInfo", 40, 40),
    ROW(r2r_functions, "ReadyToRunInfo", "RuntimeFunctions", 80, 80),
    ROW(r2r_function_count, "ReadyToRunInfo", "NumRuntimeFunctions", 88, 88),
    ROW(r2r_entry_points, "ReadyToRunInfo", "EntryPointToMethodDescMap", 432, 432),
    ROW(hash_map_buckets, "HashMap", "Buckets", 16, 16),
};

static bool gone(pid_t pid, struct attach_failure *failure)
{
    failure->kind = ATTACH_NO_PROCESS;
    return error_set(&failure->error, "no such process: %d; 'clrlens ps' lists .NET processes",
                     pid);
}

static bool denied(const struct clr *clr, struct attach_failure *failure)
{
    if (!process_alive(&clr->process))
        return gone(clr->process.pid, failure);
    failure->kind = ATTACH_DENIED;
    return rights_explain(&clr->process, &failure->error);
}

static bool starting(const struct clr *clr, struct attach_failure *failure)
{
    failure->kind = ATTACH_STARTING;
    return error_set(&failure->error,
                     "the .NET runtime of process %d is still starting; try again in a moment",
                     clr->process.pid);
}

static bool unknown(const struct clr *clr, const char *why, struct attach_failure *failure)
{
    failure->kind = ATTACH_UNKNOWN_RUNTIME;
    return error_set(
        &failure->error,
        "process %d has an unknown runtime version, %s (%s); clrlens reads .NET 8 to 11, "
        "and later versions that keep to their layout",
        clr->process.pid, clr->identity.version, why);
}

static bool open_layout(struct clr *clr, struct attach_failure *failure)
{
    /* Until its relocations are applied, the image's descriptor points nowhere. */
    bool initialised = memory_u64(&clr->process.memory, elf_export(&clr->elf, "g_dacTable"));
    if (clr->identity.major < OLDEST_RUNTIME)
        return unknown(clr, "too old", failure);
    if (!layout_source_open(&clr->source, &clr->elf, clr->identity.major))
        return initialised ? unknown(clr, "it does not describe its layout", failure)
                           : starting(clr, failure);
    if (layout_fill(&clr->source, code_rows, COUNT_OF(code_rows), &clr->layout))
        return unknown(clr, "its descriptor lacks a field", failure);
    clr->range_map = layout_global(&clr->source, "ExecutionManagerCodeRangeMapAddress", 0, 0);
    switch (code_map_check(clr)) {
    case CODE_MAP_EMPTY:
        return starting(clr, failure);
    case CODE_MAP_MISMATCH:
        return unknown(clr, "its memory does not match the layout expected", failure);
    case CODE_MAP_SOUND:
        break;
    }
    return true;
}

static bool attach(struct clr *clr, pid_t pid, struct attach_failure *failure)
{
    if (!process_open(&clr->process, pid) || !process_alive(&clr->process))
        return gone(pid, failure);
    if (!maps_load(&clr->maps, &clr->process))
        return denied(clr, failure);
    clr->identity = runtime_identify(&clr->process, &clr->maps);
    if (clr->identity.kind == RUNTIME_HOST_ONLY)
        return starting(clr, failure);
    if (clr->identity.kind == RUNTIME_NONE) {
        failure->kind = ATTACH_NOT_DOTNET;
        return error_set(&failure->error,
                         "process %d is not a .NET process; 'clrlens ps' lists those that are",
                         pid);
    }
    errno = 0;
    if (!elf_open(&clr->elf, &clr->image.memory, clr->identity.image))
        return errno == EFAULT ? starting(clr, failure) : denied(clr, failure);
    return clr->identity.kind == RUNTIME_NATIVE_AOT || open_layout(clr, failure);
}

struct clr *clr_attach(pid_t pid, struct attach_failure *failure)
{
    struct clr *clr = xcalloc(1, sizeof *clr);
    cached_memory_init(&clr->image, &clr->process.memory, IMAGE_CACHE_PAGES);
    if (attach(clr, pid, failure))
        /* The runtime's own variables were read through the cache, and they do change. */
        cached_memory_forget(&clr->image);
    else
        clr_release(&clr);
    return clr;
}

void clr_release(struct clr **clr)
{
    if (!*clr)
        return;
    layout_source_close(&(*clr)->source);
    maps_release(&(*clr)->maps);
    cached_memory_deinit(&(*clr)->image);
    process_close(&(*clr)->process);
    free(*clr);
    *clr = NULL;
}

bool clr_alive(struct clr *clr)
{
    return process_alive(&clr->process) && memory_u32(&clr->process.memory, clr->identity.image);
}
