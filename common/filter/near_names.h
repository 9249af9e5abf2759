/* Advice for a filter that matches nothing. */
#pragma once
#include "filter/filter.h"

/* Collects, in bounded memory, the names that come nearest to the filter's values. */
struct near_names;

/* The filter must outlive it. NULL if memory runs out, which the other functions accept. */
struct near_names *near_names_create(const struct filter *filter);
void near_names_release(struct near_names **names);
void near_names_consider(struct near_names *names, const struct filter_subject *subject);

/* A heap text such as "no Class is Crat: did you mean Shop.Cart?", or NULL if there is no advice.
 */
char *near_names_advice(const struct near_names *names);
