#pragma once
#include <jansson.h>

#include "capture/heap_summary.h"
#include "capture/tables.h"

/* A new object with `skipped_bytes`, `memory` and the first `top` of `types`. */
json_t *heap_to_json(const struct heap_summary *summary, const struct tables *tables, size_t top);
