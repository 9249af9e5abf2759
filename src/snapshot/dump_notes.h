/* Says what a dump could not show, and what would help. */
#pragma once
#include "capture/snapshot.h"
#include "recorder/runtime_view.h"
#include "target/dump.h"

/* Call it last: it tells of what the stacks and findings turned out to need. */
void dump_notes_add(struct dump *dump, struct runtime_view *view, size_t short_stacks,
                    struct snapshot *snapshot);
