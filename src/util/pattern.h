/* A user's REGEX: POSIX extended, with \d; it matches anywhere and ignores case. */
#pragma once
#include <stdint.h>

#include "base/error.h"

struct pattern;

/* NULL on failure. */
struct pattern *pattern_compile(const char *text, struct error *err);

/* It takes about 50 ms of CPU time at most. A text that would take longer counts as no match, and
 * the user is warned of the first, the tenth, the hundredth and so on. Not for several threads at
 * once. */
bool pattern_matches(struct pattern *pattern, const char *text);

/* How many texts took too long. */
uint64_t pattern_given_up(const struct pattern *pattern);

/* Accepts NULL. */
void pattern_destroy(struct pattern *pattern);
