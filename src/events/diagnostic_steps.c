#include "events/diagnostic_steps.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/utf16.h"
#include "events/http_status.h"
#include "util/sql_text.h"

enum { MOST_BYTES = 12 << 20, LONGEST_URL = 1024, LONGEST_SQL = 2000, LONGEST_VALUES = 2048 };

// clang-format off
enum argument {
    LENS, SPAN, PARENT, GRANDPARENT, TEXT, STATUS, TYPE, CONNECTION, METHOD, SCHEME, HOST, ARGUMENTS
};

static const char *const argument_names[ARGUMENTS] = {
    "lens", "span", "parent", "grandparent", "text", "status", "type", "connection", "method",
    "scheme", "host",
};

static const struct {
    const char *ending; /* of the event's name */
    enum step_kind kind;
    bool failed;
} known_events[] = {
    {".BeginRequest", STEP_REQUEST_BEGIN, false},
    {".EndpointMatched", STEP_REQUEST_ROUTED, false},
    {".EndRequest", STEP_REQUEST_END, false},
    {".UnhandledException", STEP_REQUEST_END, true},
    {".Request", STEP_HTTP_BEGIN, false},
    {".Response", STEP_CALL_END, false},
    {".CommandExecuting", STEP_EF_CORE_BEGIN, false},
    {".CommandExecuted", STEP_CALL_END, false},
    {".CommandError", STEP_CALL_END, true},
    {".CommandCanceled", STEP_CALL_END, true},
    {".WriteCommandBefore", STEP_DRIVER_BEGIN, false},
    {".WriteCommandAfter", STEP_CALL_END, false},
    {".WriteCommandError", STEP_CALL_END, true},
};
// clang-format on

static void release(struct diagnostic_step *step)
{
    free(step->text);
    arrfree(step->addresses);
}

void diagnostic_steps_deinit(struct diagnostic_steps *steps)
{
    ARRAY_EACH (step, steps->all)
        release(step);
    arrfree(steps->all);
}

static bool is_text(struct cursor units, const char *ascii)
{
    if (units.size != 2 * strlen(ascii))
        return false;
    while (*ascii && cursor_u16(&units) == *ascii)
        ascii++;
    return !*ascii;
}

static char *text_of(struct cursor units, size_t longest)
{
    return text_from_utf16(units.data, MIN(units.size / 2, longest));
}

static uint64_t hash_of(struct cursor units)
{
    return units.size ? hash_bytes(units.data, units.size) : 0;
}

/* count:2, and that many names and values. */
static void read_arguments(struct cursor *in, struct cursor values[ARGUMENTS])
{
    for (unsigned count = cursor_u16(in); count && !in->failed; count--) {
        struct cursor name = cursor_utf16(in), value = cursor_utf16(in);
        for (enum argument argument = 0; argument < ARGUMENTS; argument++)
            if (is_text(name, argument_names[argument]))
                values[argument] = value;
    }
}

/* A W3C id is 00-TRACE-SPAN-FLAGS. Others have no trace id. */
static struct trace_id trace_of(struct cursor id)
{
    enum { W3C_LENGTH = 55, DIGITS = 16 };
    if (id.size != 2 * W3C_LENGTH)
        return (struct trace_id){0};
    AUTO(heap_release) char *text = text_of(id, W3C_LENGTH);
    char *digits = text + strlen("00-");
    if (text[2] != '-' || strspn(digits, "0123456789abcdef") != 2 * DIGITS)
        return (struct trace_id){0};
    uint64_t low = strtoull(digits + DIGITS, NULL, 16);
    digits[DIGITS] = 0;
    return (struct trace_id){strtoull(digits, NULL, 16), low};
}

/* Clients that offer HTTP/2 in the clear say "Upgrade, HTTP2-Settings" on ordinary requests. */
static bool asks_for_upgrade(struct cursor connection)
{
    AUTO(heap_release) char *text = text_of(connection, 100);
    return strcasestr(text, "upgrade") && !strcasestr(text, "http2");
}

static char *describe_http(const struct cursor *values)
{
    AUTO(heap_release) char *method = text_of(values[METHOD], 32);
    AUTO(heap_release) char *scheme = text_of(values[SCHEME], 32);
    AUTO(heap_release) char *host = text_of(values[HOST], LONGEST_URL);
    AUTO(heap_release) char *path = text_of(values[TEXT], LONGEST_URL);
    return xasprintf("%s %s://%s%s", method, scheme, host, path);
}

/* The tags are "[name, value],[name, value]". Npgsql 10 gave the one with the text another name.
 * NULL for an Activity that is no command, such as that of connecting. */
static char *sql_of_tags(struct cursor units)
{
    AUTO(heap_release) char *tags = text_of(units, SIZE_MAX);
    char *tag = strstr(tags, "[db.query.text, ");
    if (!tag)
        tag = strstr(tags, "[db.statement, ");
    if (!tag)
        return NULL;
    char *sql = strchr(tag, ' ') + 1, *end = strstr(sql, "],[");
    while (end && end[3 + strspn(end + 3, "abcdefghijklmnopqrstuvwxyz._")] != ',')
        end = strstr(end + 1, "],[");
    *(end ? end : sql + strlen(sql) - text_ends_with(sql, "]")) = 0;
    return sql_without_values(sql, LONGEST_SQL);
}

static void read_activity(struct diagnostic_step *step, bool starts, const struct cursor *values)
{
    step->kind = starts ? STEP_DRIVER_BEGIN : STEP_CALL_END;
    if (starts)
        return;
    step->failed = is_text(values[STATUS], "Error");
    step->text = sql_of_tags(values[TEXT]);
}

static void read_details(struct diagnostic_step *step, const char *name,
                         const struct cursor *values)
{
    AUTO(heap_release) char *status = text_of(values[STATUS], 64);
    step->status = http_status_named(status);
    if (step->kind == STEP_REQUEST_BEGIN) {
        step->is_stream = asks_for_upgrade(values[CONNECTION]);
    } else if (step->kind == STEP_REQUEST_ROUTED) {
        step->text = text_of(values[TEXT], LONGEST_VALUES);
    } else if (step->kind == STEP_REQUEST_END) {
        AUTO(heap_release) char *type = text_of(values[TYPE], 64);
        step->is_stream = step->status == 101 || text_starts_with(type, "text/event-stream");
    } else if (step->kind == STEP_HTTP_BEGIN) {
        step->text = describe_http(values);
    } else if (step->kind != STEP_CALL_END) {
        AUTO(heap_release) char *sql = text_of(values[TEXT], SIZE_MAX);
        step->text = sql_without_values(sql, LONGEST_SQL);
    } else if (text_ends_with(name, ".Response")) {
        step->failed = !step->status;
    }
}

/* False if it is none of ours. */
static bool read_event(struct diagnostic_step *step, struct cursor units,
                       const struct cursor *values)
{
    AUTO(heap_release) char *name = text_of(units, 200);
    for (size_t i = 0; i < COUNT_OF(known_events); i++) {
        if (!text_ends_with(name, known_events[i].ending))
            continue;
        step->kind = known_events[i].kind;
        step->failed = known_events[i].failed;
        read_details(step, name, values);
        return true;
    }
    return false;
}

static size_t size_of(const struct diagnostic_step *step)
{
    return 2 * sizeof *step + (step->text ? strlen(step->text) : 0) + arrlenu(step->addresses);
}

/* source name arguments */
bool diagnostic_steps_add(struct diagnostic_steps *steps, struct event_output *output,
                          const struct nettrace_event *event)
{
    struct cursor in = event->payload, values[ARGUMENTS] = {0};
    cursor_utf16(&in);
    struct cursor name = cursor_utf16(&in);
    read_arguments(&in, values);
    if (in.failed || !values[LENS].size)
        return true;
    if (steps->bytes > MOST_BYTES)
        return false;
    struct diagnostic_step step = {event->time_ns, steps->added++, .key = hash_of(values[LENS])};
    if (text_starts_with(event->type->name, "Activity"))
        read_activity(&step, text_ends_with(event->type->name, "Start"), values);
    else if (!read_event(&step, name, values))
        return true;
    for (size_t i = 0; i < STEP_SPANS; i++)
        step.spans[i] = hash_of(values[SPAN + i]);
    step.trace = trace_of(values[SPAN]);
    if (step.kind >= STEP_HTTP_BEGIN && step.kind != STEP_CALL_END) {
        step.tid = output_tid(output, event->tid);
        bytes_append(&step.addresses, event->addresses.data, event->addresses.size);
    }
    steps->bytes += size_of(&step);
    steps->sorted = false;
    arrput(steps->all, step);
    return true;
}

static int by_time(const void *left, const void *right)
{
    const struct diagnostic_step *a = left, *b = right;
    return a->time_ns != b->time_ns ? ORDER(a->time_ns, b->time_ns) : ORDER(a->order, b->order);
}

size_t diagnostic_steps_due(struct diagnostic_steps *steps, uint64_t until_ns)
{
    if (!steps->sorted)
        ARRAY_SORT(steps->all, by_time);
    steps->sorted = true;
    size_t count = 0;
    while (count < arrlenu(steps->all) && steps->all[count].time_ns <= until_ns)
        steps->bytes -= size_of(&steps->all[count++]);
    return count;
}

void diagnostic_steps_drop(struct diagnostic_steps *steps, size_t count)
{
    for (size_t i = 0; i < count; i++)
        release(&steps->all[i]);
    if (count)
        arrdeln(steps->all, 0, count);
}
