/* Keeps a trace for each process that the user has selected. */
#pragma once
#include "clr/selection.h"
#include "flow/trace.h"
#include "flow/views.h"
#include "link/link.h"
#include "os/child.h"

/* Zero it but for the first four. */
struct flow_supervisor {
    const struct selection *selection;
    struct trace_setup setup;
    struct flow_view *last_calls;
    int command_output; /* as child_setup has it */

    struct trace **traces;
    bool has_traced;
    struct child child;
    struct link_launch *launch;
    struct candidate *candidates; /* the processes of the name, with --all */
    uint64_t next_scan;
};

/* Traces TARGET, then starts the command. */
bool flow_supervisor_open(struct flow_supervisor *supervisor, struct error *err);

/* Takes up new processes, reads calls, and lets ended processes go. False if it was idle. */
bool flow_supervisor_step(struct flow_supervisor *supervisor);

/* Whether no process is traced, and none can come. */
bool flow_supervisor_is_exhausted(const struct flow_supervisor *supervisor);

/* Has the methods restored, reads the rest, and frees all but `child`. */
void flow_supervisor_close(struct flow_supervisor *supervisor);
