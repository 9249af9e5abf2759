/* The metadata of a Reflection.Emit module, which has no image and grows as the program runs. */
#pragma once
#include "clr/layouts.h"
#include "metadata/metadata.h"

/* Shows each of the runtime's tables and heaps as one run of bytes. */
struct emitted_memory {
    struct memory memory;
    const struct emitted_layout *layout;
    struct memory *source;
    uint64_t database;
};

/* `importer` is the module's MDInternalRW. `view` must outlive `metadata`. */
bool emitted_metadata_open(struct metadata *metadata, struct emitted_memory *view,
                           const struct emitted_layout *layout, struct memory *source,
                           uint64_t importer);
