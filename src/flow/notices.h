/* What `flow` tells the user about a traced process, on stderr and as notes. */
#pragma once
#include "flow/trace.h"
#include "os/child.h"

/* For link_connect. */
void notice_attach(const struct process *process);

/* For trace_setup. */
void notice_waiting(const struct process *process);

/* These two say whether they had anything to say. */
bool notice_no_match(struct trace *trace, bool is_final);
bool notice_wide_filter(struct trace *trace);

/* These two tell only what is new: the methods that are not traced, and those that no longer are.
 */
void notice_left_alone(struct trace *trace);
void notice_releases(struct trace *trace);

/* At the end: both of those, the calls that were dropped, and the code that stays behind. */
void notice_gaps(struct trace *trace);

/* If the process has ended, and not in an orderly way. `command` is the one that we started. */
bool notice_crash(struct trace *trace, struct child *command);

/* Says so if --request is given, and the process has not loaded ASP.NET Core. */
void notice_no_server(struct trace *trace, bool is_final);
