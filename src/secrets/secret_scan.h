/* Finds secrets in free text: messages, URLs, headers, connection strings and command lines. */
#pragma once
#include "secrets/secret_span.h"

/* Appends the secrets between `start` and `end` to a growing array, as offsets from `origin`. */
void secret_scan(const char *origin, const char *start, const char *end,
                 struct secret_span **spans);
