/* The filter language of `flow`; docs/flow-filters.md defines it. The agent uses this too, so
 * filter.c and near_names.c neither print nor exit, even when memory runs out. */
#pragma once
#include "base/error.h"

enum { FILTER_LONGEST = 16384, FILTER_DEEPEST = 64 };

/* A method, as its source names it. */
struct filter_subject {
    const char *module;         /* "/srv/Shop.dll" */
    const char *namespace_name; /* "Shop" */
    const char *class_name;     /* "Shop.Cart+Line" */
    const char *function;       /* "Shop.Cart+Line.Add"; "Shop.Cart.Add.lambda#0" */
};

struct filter;

/* On a syntax error: NULL, and a message that shows the text and points at the column. */
struct filter *filter_parse(const char *text, struct error *err);
void filter_release(struct filter **filter);

bool filter_matches(const struct filter *filter, const struct filter_subject *subject);

/* False if no method of this module can match, whatever its name. */
bool filter_may_match_module(const struct filter *filter, const char *module);

/* Collects, in bounded memory, the names that come nearest to the filter's values. */
struct near_names;

/* The filter must outlive it. NULL if memory runs out, which the other functions accept. */
struct near_names *near_names_create(const struct filter *filter);
void near_names_release(struct near_names **names);
void near_names_consider(struct near_names *names, const struct filter_subject *subject);

/* A heap text such as "no Class is Crat: did you mean Shop.Cart?", or NULL if there is no advice.
 */
char *near_names_advice(const struct near_names *names);
