/* Routes, such as /orders/{id}, which stand for all the paths that differ only in their values. */
#pragma once
#include <stdbool.h>

/* A heap copy of `path` with the name of each value in its place. `list` is as .NET writes a
 * dictionary: "[id, 7],[line, 2]". */
char *route_from_values(const char *path, const char *list);

/* A heap copy of `path` with {id} for each segment that is a number, a GUID or a long hash. */
char *route_guessed(const char *path);

/* Whether the two have as many segments, and agree in those of the route that hold no name. */
bool route_matches(const char *route, const char *path);
