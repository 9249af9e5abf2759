/* The values that probes have copied, as JSON or as text. docs/flow.md shows both. */
#pragma once
#include "base/cursor.h"
#include "flow/catalog.h"

enum value_style { STYLE_JSON, STYLE_TEXT, STYLE_COUNT };

/* These append to a growing text. They are false if the value has a type that is not in the catalog
 * yet; what they append is well formed even so. */
bool value_append(const struct catalog *catalog, enum value_style style, bool is_secret,
                  const struct cursor *value, char **text);
bool exception_append(const struct catalog *catalog, enum value_style style,
                      const struct cursor *value, char **text);
