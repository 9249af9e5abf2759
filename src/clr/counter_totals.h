#pragma once
#include "clr/objects.h"

/* An incrementing EventCounter reports only how far it has risen, but keeps its total since the
 * process started. This reads that total, of a provider that some session has switched on. */
bool counter_total_read(struct heap heap, const char *provider, const char *name, double *total);
