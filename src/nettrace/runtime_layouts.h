/* Names and fields for the runtime's most useful events, which a stream does not describe. */
#pragma once
#include <stdint.h>

struct runtime_layout {
    uint32_t id;
    const char *name;
    uint64_t keyword;
    /* Each field is a letter and a name, then a space: b, h, i and l are unsigned integers of 1, 2,
     * 4 and 8 bytes, d is a double and s a string. An unnamed one is skipped. */
    const char *fields;
};

/* NULL if it is not known. The name is that of an event or of a Start and Stop pair. */
const struct runtime_layout *runtime_layout_by_id(uint32_t id);
const struct runtime_layout *runtime_layout_by_name(const char *name);
