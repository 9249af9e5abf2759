/* What every tracing session of a runtime has asked of a provider, read from the runtime's memory.
 * No command of the diagnostics socket tells this. */
#pragma once
#include "clr/clr.h"

/* A session may be in any of 64 slots, so this many around a known one are searched. */
enum { SESSION_SLOTS = 127 };

/* Zero it to start. */
struct session_table {
    struct memory *memory; /* NULL until it has been found */
    uint64_t address;
    uint32_t providers_offset;
    uint64_t slots[SESSION_SLOTS]; /* as last read; a session's id is its address */
};

/* Finds the table, and checks its layout, by a session of ours that has this provider. */
bool session_table_find(struct session_table *table, struct clr *clr, uint64_t session,
                        const char *provider);

/* Reads the slots again; true if they have changed. */
bool session_table_refresh(struct session_table *table);

/* The session's arguments for the provider, on the heap; NULL if it has not asked for it. */
char *session_table_arguments(const struct session_table *table, uint64_t session,
                              const char *provider);
