#pragma once
#include <jansson.h>

#include "base/error.h"

/* Blocks a client, or "all", in the policy file, or lifts that. Whatever else the file holds is
 * kept. Returns the new policy, or NULL. */
json_t *policy_edit(const char *path, const char *client, bool enables, struct error *err);

/* The same for a policy's text. Both texts are growing arrays. */
char *policy_edit_text(const char *original, const char *client, bool enables, struct error *err);
