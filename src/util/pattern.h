/* A user's REGEX: POSIX extended, with \d; it matches anywhere and ignores case. */
#pragma once
#include "base/error.h"

struct pattern;

/* NULL on failure. */
struct pattern *pattern_compile(const char *text, struct error *err);
bool pattern_matches(const struct pattern *pattern, const char *text);

/* Accepts NULL. */
void pattern_destroy(struct pattern *pattern);
