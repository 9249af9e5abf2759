/* The IL with which an async method tells the probes that it suspends, resumes and completes. */
#pragma once
#include "tracing/frame_code.h"

/* For a state machine's MoveNext. It begins the frame at the method's start, and leaves the emitter
 * there. False if the builder cannot be found. */
bool weave_move_next(struct weaver *weaver);

/* For a method that the runtime itself makes async, once it has all its other probes. */
void weave_runtime_awaits(struct weaver *weaver);
