/* A parsed filter, for filter.c and near_names.c. */
#pragma once
#include <stddef.h>

#include "filter/filter.h"

enum filter_field { FILTER_MODULE, FILTER_NAMESPACE, FILTER_CLASS, FILTER_FUNCTION, FILTER_FIELDS };

enum filter_node_kind { FILTER_TRUE, FILTER_COMPARE, FILTER_ALL, FILTER_ANY };

struct filter_node {
    enum filter_node_kind kind;
    bool negated;
    struct filter_node *first, *next; /* the operands of ALL and ANY */
    enum filter_field field;
    const char *value; /* without its star, and not terminated */
    size_t length;
    bool is_prefix;
};

struct filter {
    struct filter_node *root;
    char *values;
    size_t count;
    struct filter_node nodes[];
};

/* "Module", "Namespace", ... */
const char *filter_field_name(enum filter_field field);
const char *filter_field_text(const struct filter_subject *subject, enum filter_field field);
bool filter_is_delimiter(enum filter_field field, char letter);

/* Whether the node's value fits that field of the subject. Ignores `negated`. */
bool filter_value_fits(const struct filter_node *node, enum filter_field field,
                       const struct filter_subject *subject);
