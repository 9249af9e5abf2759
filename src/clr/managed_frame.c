#include "clr/managed_frame.h"

struct frame managed_frame(const struct method_text *text, const char *module,
                           enum code_origin origin, struct tables *tables)
{
    return (struct frame){
        .name = tables_add_string(tables, text->name),
        .module = tables_add_string(tables, module),
        .metadata_name = tables_add_string(tables, text->metadata_name),
        .type_arguments = tables_add_string(tables, text->type_arguments),
        .method_arguments = tables_add_string(tables, text->method_arguments),
        .signature = tables_add_string(tables, text->signature),
        .kind = FRAME_MANAGED,
        .application = origin == ORIGIN_APPLICATION,
        .library = origin == ORIGIN_LIBRARY,
    };
}
