/* The plug-ins that the engine hosts, in the order in which they edit a method. */
#pragma once
#include "clrlens_plugin.h"
#include "il/body.h"

enum { MOST_CLIENTS = 64 };

/* A method that is being compiled again. */
struct method_rewrite {
    const struct clrlens_module *module;
    uint32_t token;
    struct il_code code; /* as the clients so far have left it */
    uint32_t codegen_flags;
    bool is_edited;
};

/* All NULL for call tracing, which reports to `flow` instead of the log. */
struct client_identity {
    const char *guid, *name;
    char **settings; /* as in plugin_config */
};

struct client {
    struct clrlens_engine engine;
    struct clrlens_plugin plugin;
    unsigned index;
    struct client_identity identity;
    /* In place of `instrument`, for a client that edits bytes. */
    void (*rewrite)(const struct client *self, struct method_rewrite *rewrite);
    /* For the agent's own clients: some module, with an image or not, is about to unload. */
    void (*before_any_unload)(void);
};

/* Takes the next place in the order; NULL if there is none. It is called only while the runtime
 * initialises the agent, on one thread. */
struct client *clients_add(const struct client_identity *identity,
                           const struct clrlens_engine *engine);

/* NULL past the last. */
const struct client *clients_at(unsigned index);

#define CLIENTS_EACH(client)                                                                       \
    for (const struct client *client = clients_at(0); client;                                      \
         client = clients_at(client->index + 1))
