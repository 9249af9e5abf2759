#include "events/source_health.h"

const char *source_state_name(enum source_state state)
{
    static const char *const names[] = {"starting", "unanswered", "live",
                                        "silent",   "disarmed",   "off"};
    return names[state];
}
