/* What traced methods call, by calli with the managed convention. The thread stays in cooperative
 * mode, so no object moves during a probe, and a GC waits for it: a probe never faults, keeps
 * errno, and blocks only to keep its stack from overflowing. */
#pragma once
#include "tracing/snapshot.h"

/* Once, before any probe. */
bool probes_init(void);

/* `method` is  generation:32 id:32.  These give a frame, to pass to the others; or 0, which those
 * ignore, if the call is not traced. */
uint64_t probe_enter(uint64_t method);
uint64_t probe_resume(uint64_t method, uint64_t key);

void probe_return(uint64_t frame);
void probe_unwind(uint64_t frame);
void probe_bind(uint64_t frame, uint64_t key);
void probe_complete(uint64_t frame, uint64_t threw);

/* Gives an object a hash code from a counter, unless it has one or is locked. The runtime's own are
 * 26 random bits, so that of some thousand objects two would be alike. */
void probe_number(void *const *object);

/* `how` is a struct value_site. */
void probe_value(uint64_t frame, uint64_t how, const void *address);
