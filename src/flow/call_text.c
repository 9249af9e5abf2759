#include "flow/call_text.h"

#include "base/text_add.h"

static void add_part(char **text, const char *before, const char *part, const char *json)
{
    if (part || json) {
        text_add(text, before);
        text_add(text, part ? part : json);
    }
}

void call_text_append(const struct tables *tables, const struct call *call, bool has_values,
                      char **text)
{
    struct frame frame = tables_frame(tables, call->method);
    text_add(text, call->follows_gap ? "(under a dropped call) " : "");
    text_add(text, call->is_async ? "async " : "");
    text_add(text, tables_string(tables, frame.name));
    if (has_values && !call->is_partial) {
        text_add(text, "(");
        add_part(text, "", call->text.args, call->json.args);
        text_add(text, ")");
    } else {
        text_add(text, tables_string(tables, frame.signature));
    }
    add_part(text, " → ", call->text.result, call->json.result);
    add_part(text, ", out ", call->text.out, call->json.out);
    add_part(text, call->outcome == CALL_THREW ? " threw " : " throwing ", call->text.exception,
             call->json.exception);
}
