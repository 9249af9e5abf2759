/* Tells the user which triggers can fire. Warnings go through the supervisor. */
#pragma once
#include "recorder/supervisor.h"
#include "trigger/triggers.h"

/* Warns of each trigger that cannot fire. It fails only if none can, and no process that starts
 * later could change that. */
bool arming_check(struct triggers *triggers, struct supervisor *supervisor, struct error *err);

/* Whether every trigger that can fire is live, and at least one is. True if there are none. */
bool arming_is_complete(const struct triggers *triggers);

/* Warns of each trigger that needs no events and has stopped being live since the last call. */
void arming_warn_of_changes(struct triggers *triggers, struct supervisor *supervisor);
