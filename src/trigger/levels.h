/* The triggers that compare readings with a limit, and fire once all have passed it for --for. */
#pragma once
#include "trigger/triggers.h"

/* Takes the readings that are due, of processes and of the machine. */
void levels_poll(struct triggers *triggers);

void levels_take_counter(struct triggers *triggers, struct armed_trigger *armed,
                         const struct counter *counter);
