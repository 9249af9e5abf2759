#include "host/clients.h"

static struct client clients[MOST_CLIENTS];
static unsigned client_count;

struct client *clients_add(const struct client_identity *identity,
                           const struct clrlens_engine *engine)
{
    if (client_count == MOST_CLIENTS)
        return NULL;
    struct client *client = &clients[client_count];
    *client = (struct client){.engine = *engine, .index = client_count, .identity = *identity};
    client_count++;
    return client;
}

const struct client *clients_at(unsigned index)
{
    return index < client_count ? &clients[index] : NULL;
}
