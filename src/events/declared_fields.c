#include "events/declared_fields.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "clr/event_sources.h"
#include "metadata/signature.h"
#include "nettrace/payload_plan.h"

/* Any other is taken for an enum of the usual size: a payload that it does not fit stays raw. */
static enum value_kind kind_of_structure(const char *name)
{
    static const struct {
        const char *name;
        enum value_kind kind;
    } known[] = {
        {"System.Guid", VALUE_GUID},
        {"System.DateTime", VALUE_TIME},
        {"System.TimeSpan", VALUE_DURATION},
        {"System.Decimal", VALUE_DECIMAL},
    };
    for (size_t i = 0; name && i < COUNT_OF(known); i++)
        if (strcmp(name, known[i].name) == 0)
            return known[i].kind;
    return VALUE_INT32;
}

static enum value_kind kind_of(const struct event_parameter *parameter)
{
    switch (parameter->element) {
    case ELEMENT_STRING:
        return VALUE_STRING;
    case ELEMENT_VECTOR:
        return VALUE_BYTES;
    case ELEMENT_VALUE_TYPE:
        return kind_of_structure(parameter->structure);
    default:
        /* Both lists have the primitive types in the same order. */
        if (parameter->element < ELEMENT_BOOL || parameter->element > ELEMENT_R8)
            return VALUE_NONE;
        return parameter->element - ELEMENT_BOOL + VALUE_BOOLEAN;
    }
}

void declared_fields_adopt(struct heap heap, struct event_type *type)
{
    uint64_t source_class = event_source_class(heap, type->provider);
    AUTO(event_parameters_release)
    struct event_parameter *parameters =
        source_class ? event_source_parameters(heap, source_class, type->name) : NULL;
    AUTO(array_release) struct payload_field *fields = NULL;
    ARRAY_EACH (parameter, parameters) {
        if (kind_of(parameter) == VALUE_NONE)
            return;
        text_repair(parameter->name);
        arrput(fields, ((struct payload_field){parameter->name, kind_of(parameter)}));
    }
    if (!fields)
        return;
    arrfree(type->plan);
    type->plan = payload_plan_of_fields(fields, arrlenu(fields));
}
