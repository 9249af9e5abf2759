/* The filter language of `flow`; docs/flow-filters.md defines it. The agent uses this too, so
 * nothing in this folder prints or exits, even when memory runs out. */
#pragma once
#include "base/error.h"
#include "filter/comparison.h"

enum { FILTER_LONGEST = 16384, FILTER_DEEPEST = 64 };

struct filter;

/* On a syntax error: NULL, and a message that shows the text and points at the column. */
struct filter *filter_parse(const char *text, struct error *err);
void filter_release(struct filter **filter);

bool filter_matches(const struct filter *filter, const struct filter_subject *subject);

/* False if no method of this module can match, whatever its name. */
bool filter_may_match_module(const struct filter *filter, const char *module);
