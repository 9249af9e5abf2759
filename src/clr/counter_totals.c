/* Each EventSource with counters has a CounterGroup, and a static list holds those that report. */
#include "clr/counter_totals.h"

#include <math.h>
#include <string.h>

#include "base/alloc.h"

enum { MOST_ITEMS = 1024, LONGEST_NAME = 256 };

static uint64_t list_item(struct heap heap, uint64_t list, int32_t index)
{
    bool exists = index < MIN(object_int(heap, list, "_size"), MOST_ITEMS);
    return exists ? array_object(heap, object_pointer(heap, list, "_items"), (uint32_t)index) : 0;
}

static bool is_named(struct heap heap, uint64_t object, const char *field, const char *wanted)
{
    AUTO(heap_release)
    char *name = string_text(heap, object_pointer(heap, object, field), LONGEST_NAME);
    return strcmp(name, wanted) == 0;
}

static uint64_t find_in_group(struct heap heap, uint64_t group, const char *name)
{
    uint64_t counters = object_pointer(heap, group, "_counters"), counter;
    for (int32_t i = 0; (counter = list_item(heap, counters, i)); i++)
        if (is_named(heap, counter, "<Name>k__BackingField", name))
            return counter;
    return 0;
}

static uint64_t find_counter(struct heap heap, const char *provider, const char *name)
{
    uint64_t type = names_core_type(heap.names, "System.Diagnostics.Tracing.CounterGroup");
    uint64_t groups = type ? names_static_object(heap.names, type, "s_counterGroupEnabledList") : 0;
    uint64_t group;
    for (int32_t i = 0; (group = list_item(heap, groups, i)); i++)
        if (is_named(heap, object_pointer(heap, group, "_eventSource"), "m_name", provider))
            return find_in_group(heap, group, name);
    return 0;
}

bool counter_total_read(struct heap heap, const char *provider, const char *name, double *total)
{
    uint64_t counter = find_counter(heap, provider, name);
    uint64_t field = object_field_address(heap, counter, "_increment");
    /* A GC may have moved it meanwhile. */
    return field && memory_read(heap.memory, field, total, sizeof *total) && isfinite(*total) &&
           find_counter(heap, provider, name) == counter;
}
