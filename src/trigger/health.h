/* Whether a trigger can fire. */
#pragma once
#include "trigger/triggers.h"

struct trigger_health {
    enum source_state state;
    char detail[512];
};

/* With several processes: SOURCE_OFF or SOURCE_SILENT only if it is live in none of them. */
struct trigger_health trigger_health(const struct triggers *triggers,
                                     const struct armed_trigger *armed);
