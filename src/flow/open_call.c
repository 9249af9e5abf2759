#include "flow/open_call.h"

#include "base/text_add.h"

static bool wants(const struct call_run *run, enum value_style style)
{
    return style == STYLE_JSON ? run->sink->wants_json : run->sink->wants_text;
}

void call_run_release(struct call_run *run)
{
    while (run->spare) {
        struct open_call *open = run->spare;
        run->spare = open->parent;
        for (int style = 0; style < STYLE_COUNT; style++)
            for (int part = 0; part < PART_COUNT; part++)
                arrfree(open->texts[style][part]);
        free(open);
    }
}

static bool passes(const struct open_call *open, size_t parameter, enum value_part part)
{
    return open->method->parameters[parameter].passing &
           (part == PART_ARGS ? PASSES_IN : PASSES_OUT);
}

static bool awaits_arguments(const struct call_run *run, const struct open_call *open)
{
    for (size_t i = open->next_parameter[PART_ARGS]; i < arrlenu(open->method->parameters); i++)
        if (passes(open, i, PART_ARGS))
            return run->has_values && !open->call.is_partial;
    return false;
}

struct open_call *open_call_create(struct call_run *run, const struct traced_method *method,
                                   struct open_call *parent, const struct call *call)
{
    struct open_call *open = run->spare ? run->spare : xcalloc(1, sizeof *open);
    run->spare = open->parent;
    memset(&open->method, 0,
           offsetof(struct open_call, texts) - offsetof(struct open_call, method));
    for (int style = 0; style < STYLE_COUNT; style++)
        for (int part = 0; part < PART_COUNT; part++)
            ARRAY_CLEAR(open->texts[style][part]);
    open->call = *call;
    open->call.method = method->frame;
    open->call.is_async = method->flags & METHOD_IS_ASYNC;
    open->method = method;
    open->holders = 1;
    open->parent = parent;
    if (parent) {
        parent->holders++;
        open_call_begin(run, parent);
        open->call.parent = parent->call.id;
        open->call.depth = parent->call.depth + 1;
    }
    if (!awaits_arguments(run, open))
        open_call_begin(run, open);
    return open;
}

void open_call_drop(struct call_run *run, struct open_call *open)
{
    while (open && --open->holders == 0) {
        struct open_call *parent = open->parent;
        open->parent = run->spare;
        run->spare = open;
        open = parent;
    }
}

static void add_label(char **text, enum value_style style, const struct label *label)
{
    if (style == STYLE_JSON) {
        text_add_part(text, arrlenu(*text) ? "," : "{", 1);
        text_add(text, label->json);
        text_add(text, ":");
    } else {
        text_add(text, arrlenu(*text) ? ", " : "");
        text_add(text, label->text);
        text_add(text, ": ");
    }
}

/* Values for which the ring had no room. */
static void add_missing(struct open_call *open, enum value_style style, enum value_part part,
                        size_t end)
{
    for (size_t i = open->next_parameter[part]; i < end; i++) {
        if (passes(open, i, part)) {
            add_label(&open->texts[style][part], style, &open->method->parameters[i].label);
            text_add(&open->texts[style][part], style == STYLE_JSON ? "\"?\"" : "?");
        }
    }
}

static void cut(char **text, size_t length)
{
    if (*text) {
        arrsetlen(*text, length);
        (*text)[length] = 0;
    }
}

static void add_argument(const struct catalog *catalog, struct open_call *open,
                         enum value_style style, enum value_part part, size_t parameter,
                         const struct cursor *value, bool *is_whole)
{
    char **text = &open->texts[style][part];
    const struct label *label = &open->method->parameters[parameter].label;
    if (parameter > open->next_parameter[part])
        add_missing(open, style, part, parameter);
    add_label(text, style, label);
    *is_whole &= value_append(catalog, style, label->is_secret, value, text);
}

static bool add_parameter(struct call_run *run, const struct catalog *catalog,
                          struct open_call *open, unsigned slot, const struct cursor *value,
                          bool may_wait)
{
    enum value_part part = slot & SLOT_AT_EXIT ? PART_OUT : PART_ARGS;
    size_t parameter = slot % SLOT_AT_EXIT, count = arrlenu(open->method->parameters);
    if ((open->has_begun && part == PART_ARGS) || parameter < open->next_parameter[part] ||
        parameter >= count)
        return true;
    size_t json_length = arrlenu(open->texts[STYLE_JSON][part]);
    size_t text_length = arrlenu(open->texts[STYLE_TEXT][part]);
    bool is_whole = true;
    if (run->sink->wants_json)
        add_argument(catalog, open, STYLE_JSON, part, parameter, value, &is_whole);
    if (run->sink->wants_text)
        add_argument(catalog, open, STYLE_TEXT, part, parameter, value, &is_whole);
    if (!is_whole && may_wait) {
        cut(&open->texts[STYLE_JSON][part], json_length);
        cut(&open->texts[STYLE_TEXT][part], text_length);
        return false;
    }
    open->next_parameter[part] = (uint8_t)(parameter + 1);
    if (part == PART_ARGS && !awaits_arguments(run, open))
        open_call_begin(run, open);
    return true;
}

/* A result or an exception takes the place of an earlier one. */
static bool set_outcome(const struct catalog *catalog, struct open_call *open,
                        enum value_style style, unsigned slot, const struct cursor *value)
{
    char **text = &open->texts[style][slot == SLOT_RESULT ? PART_RESULT : PART_EXCEPTION];
    ARRAY_CLEAR(*text);
    return slot == SLOT_RESULT ? value_append(catalog, style, open->method->is_secret, value, text)
                               : exception_append(catalog, style, value, text);
}

bool open_call_add_value(struct call_run *run, const struct catalog *catalog,
                         struct open_call *open, unsigned slot, const struct cursor *value,
                         bool may_wait)
{
    if (open->has_ended || (open->has_begun && !open->call.id))
        return true;
    if (slot < SLOT_RESULT)
        return add_parameter(run, catalog, open, slot, value, may_wait);
    bool has_json = !run->sink->wants_json || set_outcome(catalog, open, STYLE_JSON, slot, value);
    bool has_text = !run->sink->wants_text || set_outcome(catalog, open, STYLE_TEXT, slot, value);
    return (has_json && has_text) || !may_wait;
}

static const char *text_or_null(const char *text)
{
    return arrlenu(text) ? text : NULL;
}

static const char *finish_list(const struct call_run *run, struct open_call *open,
                               enum value_style style, enum value_part part)
{
    char **text = &open->texts[style][part];
    bool has_any = part == PART_ARGS || open->method->passes_out;
    if (run->has_values && has_any && !open->call.is_partial &&
        open->next_parameter[part] < arrlenu(open->method->parameters))
        add_missing(open, style, part, arrlenu(open->method->parameters));
    if (style == STYLE_JSON && arrlenu(*text))
        text_add(text, "}");
    return text_or_null(*text);
}

static struct call_values *values_in(struct open_call *open, enum value_style style)
{
    return style == STYLE_JSON ? &open->call.json : &open->call.text;
}

void open_call_begin(struct call_run *run, struct open_call *open)
{
    if (open->has_begun)
        return;
    open->has_begun = true;
    if (run->begun == run->limit)
        return;
    open->call.id = ++run->begun;
    for (enum value_style style = 0; style < STYLE_COUNT; style++)
        if (wants(run, style))
            values_in(open, style)->args = finish_list(run, open, style, PART_ARGS);
    if (run->sink->begin)
        run->sink->begin(run->sink, &open->call);
}

void open_call_charge_parent(struct open_call *open, uint64_t now_ns)
{
    uint64_t elapsed = MAX(now_ns - MIN(now_ns, open->call.time_ns), open->charged_ns);
    if (open->parent)
        open->parent->callees_ns += elapsed - open->charged_ns;
    open->charged_ns = elapsed;
}

static void finish_values(const struct call_run *run, struct open_call *open,
                          enum value_style style)
{
    struct call_values *values = values_in(open, style);
    char **texts = open->texts[style];
    bool is_json = style == STYLE_JSON;
    if (open->call.outcome == CALL_RETURNED) {
        values->out = finish_list(run, open, style, PART_OUT);
        values->result = text_or_null(texts[PART_RESULT]);
        if (!values->result && run->has_values && open->method->flags & METHOD_HAS_RESULT)
            values->result = is_json ? "\"?\"" : "?";
        return;
    }
    values->exception = text_or_null(texts[PART_EXCEPTION]);
    if (!values->exception && open->call.outcome == CALL_THREW)
        values->exception = is_json ? "{\"type\":\"?\",\"message\":\"\"}" : "?";
}

void open_call_end(struct call_run *run, struct open_call *open, enum call_outcome outcome,
                   uint64_t now_ns)
{
    if (open->has_ended)
        return;
    open_call_begin(run, open);
    open->has_ended = true;
    struct call *call = &open->call;
    call->outcome = outcome;
    call->duration_ns = now_ns - MIN(now_ns, call->time_ns);
    call->self_ns = call->duration_ns - MIN(call->duration_ns, open->callees_ns);
    /* Only an async caller waits for the rest of an async call. */
    if (!open->charged_ns || (open->parent && open->parent->call.is_async))
        open_call_charge_parent(open, now_ns);
    open_call_drop(run, open->parent);
    open->parent = NULL;
    if (!call->id)
        return;
    for (enum value_style style = 0; style < STYLE_COUNT; style++)
        if (wants(run, style))
            finish_values(run, open, style);
    run->ended++;
    run->sink->end(run->sink, call);
}
