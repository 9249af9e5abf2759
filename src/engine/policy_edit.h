#pragma once
#include <jansson.h>

#include "base/error.h"

/* Blocks a client, or "all", in the policy file, or lifts that. Whatever else the file holds is
 * kept. Returns the new policy, or NULL. */
json_t *policy_edit(const char *path, const char *client, bool enables, struct error *err);
