#include "runtime/settings.h"

#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/units.h"

/* DOTNET_NAME, or else the older COMPlus_NAME. Both are hexadecimal. */
static uint64_t environment_setting(const struct process *process, const char *name)
{
    static const char *const prefixes[] = {"DOTNET_", "COMPlus_"};
    AUTO(strings_release) char **environment = process_strings(process, "environ");
    for (size_t i = 0; i < COUNT_OF(prefixes); i++) {
        AUTO(heap_release) char *variable = xasprintf("%s%s", prefixes[i], name);
        const char *value = environment_value(environment, variable);
        if (value)
            return strtoull(value, NULL, 16);
    }
    return 0;
}

/* A number from runtimeconfig.json. The runtime copies those into a Dictionary of AppContext, whose
 * entries are  key:8 value:8 hash:4 next:4. */
static uint64_t configured_setting(struct heap heap, const char *name)
{
    enum { WORDS_PER_ENTRY = 3, MOST_ENTRIES = 4096, LONGEST_TEXT = 64 };
    uint64_t context = names_core_type(heap.names, "System.AppContext");
    uint64_t store = context ? names_static_object(heap.names, context, "s_dataStore") : 0;
    uint64_t entries = object_pointer(heap, store, "_entries");
    for (uint32_t i = 0; i < MIN(array_length(heap, entries), MOST_ENTRIES); i++) {
        AUTO(heap_release)
        char *key =
            string_text(heap, array_object(heap, entries, i * WORDS_PER_ENTRY), LONGEST_TEXT);
        if (strcmp(key, name) != 0)
            continue;
        AUTO(heap_release)
        char *value =
            string_text(heap, array_object(heap, entries, i * WORDS_PER_ENTRY + 1), LONGEST_TEXT);
        return strtoull(value, NULL, 0);
    }
    return 0;
}

bool settings_dump_on_crash(const struct process *process)
{
    return environment_setting(process, "DbgEnableMiniDump") != 0;
}

struct heap_limit settings_heap_limit(const struct process *process, struct heap heap,
                                      uint64_t cgroup_limit)
{
    uint64_t bytes = environment_setting(process, "GCHeapHardLimit");
    if (bytes)
        return (struct heap_limit){bytes, "set by DOTNET_GCHeapHardLimit"};
    bytes = configured_setting(heap, "System.GC.HeapHardLimit");
    if (bytes)
        return (struct heap_limit){bytes, "set by System.GC.HeapHardLimit"};

    uint64_t machine = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)sysconf(_SC_PAGESIZE);
    uint64_t total = cgroup_limit ? MIN(cgroup_limit, machine) : machine;
    uint64_t percent = environment_setting(process, "GCHeapHardLimitPercent");
    if (percent && percent < 100)
        return (struct heap_limit){total * percent / 100, "set by DOTNET_GCHeapHardLimitPercent"};
    percent = configured_setting(heap, "System.GC.HeapHardLimitPercent");
    if (percent && percent < 100)
        return (struct heap_limit){total * percent / 100, "set by System.GC.HeapHardLimitPercent"};
    if (total < machine)
        return (struct heap_limit){MAX(total / 4 * 3, 20 * MEGABYTE), "75% of its cgroup's limit"};
    return (struct heap_limit){0};
}
