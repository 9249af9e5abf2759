#pragma once
#include "host/clients.h"

/* Logs a method's IL, if the client's level has Dumps. `when` is "before" or
 * "after". */
void dump_il(const struct client *client, const struct clrlens_module *module, uint32_t token,
             const struct il_code *code, const char *when);
