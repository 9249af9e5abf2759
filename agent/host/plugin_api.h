/* The functions of clrlens_plugin.h, which the engine gives to each client. */
#pragma once
#include "host/clients.h"

typedef bool plugin_load_function(const struct clrlens_engine *engine,
                                  struct clrlens_plugin *plugin);

/* Adds a client, and calls its `load` with the engine's functions. NULL if it declines. */
struct client *plugin_api_start_client(plugin_load_function *load,
                                       const struct client_identity *identity);
