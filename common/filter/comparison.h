/* One comparison of a filter: whether a value fits a field of a method. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

/* A method, as its source names it. */
struct filter_subject {
    const char *module;         /* "/srv/Shop.dll" */
    const char *namespace_name; /* "Shop" */
    const char *class_name;     /* "Shop.Cart+Line" */
    const char *function;       /* "Shop.Cart+Line.Add"; "Shop.Cart.Add.lambda#0" */
};

enum filter_field { FILTER_MODULE, FILTER_NAMESPACE, FILTER_CLASS, FILTER_FUNCTION, FILTER_FIELDS };

struct filter_value {
    const char *text; /* without its star, and not terminated */
    size_t length;
    bool is_prefix;
};

/* "Module", "Namespace", ... */
const char *filter_field_name(enum filter_field field);
const char *filter_field_text(const struct filter_subject *subject, enum filter_field field);
bool filter_is_delimiter(enum filter_field field, char letter);

bool filter_value_fits(const struct filter_value *value, enum filter_field field,
                       const struct filter_subject *subject);
