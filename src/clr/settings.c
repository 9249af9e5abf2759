#include "clr/settings.h"

#include <string.h>

#include "base/alloc.h"
#include "base/units.h"
#include "os/process.h"

/* DOTNET_NAME, or else the older COMPlus_NAME. Both are hexadecimal. */
static uint64_t environment_setting(char *const *environment, const char *name)
{
    static const char *const prefixes[] = {"DOTNET_", "COMPlus_"};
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

bool settings_dump_on_crash(char *const *environment)
{
    return environment_setting(environment, "DbgEnableMiniDump") != 0;
}

struct heap_limit settings_heap_limit(char *const *environment, struct heap heap,
                                      struct memory_sizes sizes)
{
    uint64_t bytes = environment_setting(environment, "GCHeapHardLimit");
    if (bytes)
        return (struct heap_limit){bytes, "set by DOTNET_GCHeapHardLimit"};
    bytes = configured_setting(heap, "System.GC.HeapHardLimit");
    if (bytes)
        return (struct heap_limit){bytes, "set by System.GC.HeapHardLimit"};

    /* A dump does not tell how much memory there was, and a share of that is then no help. */
    if (!sizes.machine)
        return (struct heap_limit){0};
    uint64_t total = sizes.cgroup ? MIN(sizes.cgroup, sizes.machine) : sizes.machine;
    uint64_t percent = environment_setting(environment, "GCHeapHardLimitPercent");
    if (percent && percent < 100)
        return (struct heap_limit){total * percent / 100, "set by DOTNET_GCHeapHardLimitPercent"};
    percent = configured_setting(heap, "System.GC.HeapHardLimitPercent");
    if (percent && percent < 100)
        return (struct heap_limit){total * percent / 100, "set by System.GC.HeapHardLimitPercent"};
    if (total < sizes.machine)
        return (struct heap_limit){MAX(total / 4 * 3, 20 * MEGABYTE), "75% of its cgroup's limit"};
    return (struct heap_limit){0};
}
