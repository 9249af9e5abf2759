/* A method's IL on its way through the clients. */
#pragma once
#include "host/clients.h"

/* `owners` has a bit for each client to ask. Gives the result to `control`, if there is one,
 * and returns the size of the copy that the runtime then keeps. */
size_t pipeline_run(const struct clrlens_module *module, uint32_t token, uint64_t owners,
                    void *control);

/* Whether `code` is a valid body for the method. */
bool pipeline_check(const struct clrlens_module *module, uint32_t token, const struct il_code *code,
                    struct error *err);

/* Logs that the method runs without a client's edits, and tells the client. */
void pipeline_refuse(const struct client *client, const struct clrlens_module *module,
                     uint32_t token, const char *reason);
