#include "export/call_json.h"

#include "base/text.h"
#include "export/json.h"
#include "util/json_writer.h"

void call_json_deinit(struct call_json *json)
{
    ARRAY_EACH (method, json->methods)
        free(*method);
    arrfree(json->methods);
    arrfree(json->line);
}

static const char *method_fields(struct call_json *json, uint32_t id)
{
    while (arrlenu(json->methods) <= id)
        arrput(json->methods, NULL);
    if (!json->methods[id]) {
        struct frame frame = tables_frame(json->tables, id);
        char *object =
            json_to_text(json_pack("{ss ss ss}", "method", tables_string(json->tables, frame.name),
                                   "module", tables_string(json->tables, frame.module), "signature",
                                   tables_string(json->tables, frame.signature)));
        object[0] = ',';
        object[strlen(object) - 1] = 0;
        json->methods[id] = object;
    }
    return json->methods[id];
}

const char *call_json_line(struct call_json *json, const struct call *call)
{
    char **line = &json->line;
    ARRAY_CLEAR(*line);
    json_add_number(line, JSON_FIRST_KEY("type") "\"call\"" JSON_KEY("pid"), call->pid);
    json_add_number(line, JSON_KEY("time_ns"), call->time_ns);
    json_add_number(line, JSON_KEY("id"), call->id);
    if (call->parent)
        json_add_number(line, JSON_KEY("parent"), call->parent);
    else
        text_add(line, JSON_KEY("parent") "null");
    json_add_number(line, JSON_KEY("tid"), call->tid);
    json_add_number(line, JSON_KEY("depth"), call->depth);
    text_add(line, method_fields(json, call->method));
    json_add_member(line, JSON_KEY("args"), call->json.args ? call->json.args : "{}");
    json_add_member(line, JSON_KEY("out"), call->json.out);
    json_add_member(line, JSON_KEY("result"), call->json.result);
    json_add_member(line,
                    call->outcome == CALL_UNFINISHED ? JSON_KEY("pending_exception")
                                                     : JSON_KEY("exception"),
                    call->json.exception);
    json_add_member(line, JSON_KEY("unfinished"), call->outcome == CALL_UNFINISHED ? "true" : NULL);
    json_add_member(line, JSON_KEY("async"), call->is_async ? "true" : NULL);
    json_add_member(line, JSON_KEY("partial"), call->is_partial ? "true" : NULL);
    json_add_member(line, JSON_KEY("gap"), call->follows_gap ? "true" : NULL);
    json_add_number(line, JSON_KEY("duration_ns"), call->duration_ns);
    json_add_number(line, JSON_KEY("self_ns"), call->self_ns);
    text_add(line, "}\n");
    return *line;
}

static const char *checked(const char *text, bool is_object)
{
    if (!text)
        return NULL;
    const char *at = text;
    while (*at >= ' ' && *at < 0x7f)
        at++;
    json_t *value = *at ? NULL : json_loads(text, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    bool is_valid = is_object ? json_is_object(value) : value != NULL;
    json_decref(value);
    if (is_valid)
        return text;
    return is_object ? "{}" : "\"?\"";
}

struct call call_from_record(const struct call_record *record)
{
    struct call call = call_without_values(record);
    call.json =
        (struct call_values){checked(record->values[0], true), checked(record->values[1], true),
                             checked(record->values[2], false), checked(record->values[3], true)};
    return call;
}
