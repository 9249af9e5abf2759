/* What compiling methods again has cost the process, in time and in memory that the runtime never
 * frees. It counts only while it is on, since the runtime must then report every compilation. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Totals since the agent was loaded. */
struct jit_costs {
    uint64_t first_ns; /* CPU time of edits and first compilations, for which callers wait */
    uint64_t later_ns; /* of the optimised tiers, and of further generic instantiations */
    uint64_t kept_bytes;
};

/* Follow it with guests_apply_masks. */
void jit_meter_switch(bool on);
bool jit_meter_is_on(void);

struct jit_costs jit_meter_read(void);

/* What the runtime keeps for a request, whether or not the methods ever run. */
uint64_t jit_meter_request_size(size_t method_count);

/* For memory that the runtime keeps, apart from that of an edit or a compilation. */
void jit_meter_count_kept(uint64_t size);

/* These three come in this order, on the thread that compiles. Only a method's first compilation
 * has the first. `began_ns` is from platform_thread_cpu_ns. */
void jit_meter_count_edit(uint64_t began_ns, size_t kept_bytes);
void jit_meter_compilation_started(void);
void jit_meter_compilation_finished(uintptr_t function, uintptr_t rejit_id);
