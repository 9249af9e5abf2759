#pragma once
#include "capture/lens_reader.h"

/* Sends the samples, GC pauses and losses of a whole nettrace file to `sink`, with their ids in
 * `tables`. Fails only if the header is not that of a version which this release reads. */
bool nettrace_read(const uint8_t *data, size_t size, struct tables *tables, struct sink *sink,
                   struct damage *damage, struct error *err);
