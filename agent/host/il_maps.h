/* The runtime keeps one IL map for a method's first body, and another for each ReJIT, and each must
 * lead back to the method's own code. A client's map leads only to the code that it was given. */
#pragma once
#include "host/clients.h"
#include "il/body.h"

/* The maps of one module's first bodies. Zero it. */
struct il_maps {
    struct method_maps *methods; /* a hash map */
};

/* `later` leads back to the code that `earlier` describes; afterwards, to the method's own. */
void il_maps_compose(struct il_map_entry *later, const struct il_map_entry *earlier);

/* Composes a client's map of a first body with those of the clients before it, and keeps a copy.
 * A client that gives a second map has started over. */
void il_maps_add(struct il_maps *maps, uint32_t token, const struct client *client,
                 struct il_map_entry *map);

/* A growing array: the map of the first body, or NULL if no client gave one. */
struct il_map_entry *il_maps_copy(struct il_maps *maps, uint32_t token);

void il_maps_deinit(struct il_maps *maps);
