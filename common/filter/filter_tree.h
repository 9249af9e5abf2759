/* A parsed filter, for filter.c and near_names.c. */
#pragma once
#include <stddef.h>

#include "filter/comparison.h"

enum filter_node_kind { FILTER_TRUE, FILTER_COMPARE, FILTER_ALL, FILTER_ANY };

struct filter_node {
    enum filter_node_kind kind;
    bool negated;
    struct filter_node *first, *next; /* the operands of ALL and ANY */
    enum filter_field field;
    struct filter_value value;
};

struct filter {
    struct filter_node *root;
    char *values;
    size_t count;
    struct filter_node nodes[];
};
