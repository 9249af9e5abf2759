#include "filter/comparison.h"

#include <string.h>

const char *filter_field_name(enum filter_field field)
{
    static const char *const names[FILTER_FIELDS] = {"Module", "Namespace", "Class", "Function"};
    return names[field];
}

const char *filter_field_text(const struct filter_subject *subject, enum filter_field field)
{
    const char *texts[FILTER_FIELDS] = {subject->module, subject->namespace_name,
                                        subject->class_name, subject->function};
    return texts[field] ? texts[field] : "";
}

bool filter_is_delimiter(enum filter_field field, char letter)
{
    return field == FILTER_MODULE ? letter == '/' : letter == '.' || letter == '+';
}

/* Where a name leaves its folder, namespace or class behind. */
static size_t own_part_offset(const struct filter_subject *subject, enum filter_field field)
{
    const char *name = filter_field_text(subject, field);
    if (field == FILTER_CLASS || field == FILTER_FUNCTION) {
        const char *outer = filter_field_text(subject, field - 1);
        size_t length = strlen(outer);
        if (strncmp(name, outer, length) == 0 && (!length || name[length] == '.'))
            return length ? length + 1 : 0;
    }
    const char *last = strrchr(name, field == FILTER_MODULE ? '/' : '.');
    return last ? (size_t)(last + 1 - name) : 0;
}

static bool prefix_fits(const struct filter_value *value, enum filter_field field,
                        const struct filter_subject *subject)
{
    const char *name = filter_field_text(subject, field);
    bool qualified = false;
    for (size_t i = 0; i < value->length; i++)
        qualified |= filter_is_delimiter(field, value->text[i]);
    if (field != FILTER_FUNCTION && strncmp(name, value->text, value->length) == 0)
        return true;
    /* So that Add* is not every method of a class AddressBook. */
    for (size_t at = qualified ? 0 : own_part_offset(subject, field); name[at]; at++)
        if ((!at || filter_is_delimiter(field, name[at - 1])) &&
            strncmp(name + at, value->text, value->length) == 0)
            return true;
    return !value->length;
}

bool filter_value_fits(const struct filter_value *value, enum filter_field field,
                       const struct filter_subject *subject)
{
    if (value->is_prefix)
        return prefix_fits(value, field, subject);
    const char *name = filter_field_text(subject, field);
    size_t length = strlen(name);
    if (length < value->length || !value->length)
        return length == value->length;
    const char *tail = name + length - value->length;
    return memcmp(tail, value->text, value->length) == 0 &&
           (tail == name || filter_is_delimiter(field, tail[-1]) ||
            filter_is_delimiter(field, *tail));
}
