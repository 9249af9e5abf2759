#include "findings/verdict.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "capture/continuation.h"

void verdict_deinit(struct verdict *verdict)
{
    arrfree(verdict->summary);
    arrfree(verdict->evidence);
    arrfree(verdict->method);
    arrfree(verdict->threads);
    arrfree(verdict->victims);
}

bool verdicts_share_method(const struct verdict *a, const struct verdict *b)
{
    return a->method && b->method && strcmp(a->method, b->method) == 0;
}

struct finding verdict_to_finding(const struct verdict *verdict, const char *kind,
                                  struct tables *tables)
{
    /* The last line of a finding's evidence has no newline. */
    const char *lines = verdict->evidence ? verdict->evidence : "\n";
    AUTO(heap_release) char *evidence = xasprintf("%.*s", (int)strlen(lines) - 1, lines);
    return (struct finding){.kind = tables_add_string(tables, kind),
                            .summary = tables_add_string(tables, verdict->summary),
                            .evidence = tables_add_string(tables, evidence),
                            .method = tables_add_string(tables, verdict->method),
                            .threads = verdict->threads};
}

void append_escaped(char **text, const char *name)
{
    AUTO(heap_release) char *escaped = text_escape(name);
    text_append(text, "%s", escaped);
}

void append_thread(char **text, const struct view_thread *thread)
{
    text_append(text, "thread %d \"", thread->tid);
    append_escaped(text, thread->name);
    text_append(text, "\"");
}

uint32_t telling_frame(const struct tables *tables, uint32_t stack)
{
    uint32_t library = 0, managed = 0;
    for (uint32_t at = stack; at; at = tables_stack(tables, at).caller) {
        uint32_t id = tables_stack(tables, at).frame;
        struct frame frame = tables_frame(tables, id);
        if (frame.application && frame.kind == FRAME_MANAGED)
            return id;
        if (resumes_await(tables_string(tables, frame.name)) && managed)
            break;
        if (!library && frame.library && frame.kind == FRAME_MANAGED)
            library = id;
        if (!managed && frame.kind == FRAME_MANAGED &&
            !text_starts_with(tables_string(tables, frame.name), "System.Threading."))
            managed = id;
    }
    if (library)
        return library;
    return managed ? managed : tables_stack(tables, stack).frame;
}

bool stack_has_method(const struct tables *tables, uint32_t stack, uint32_t name)
{
    while (stack && tables_frame(tables, tables_stack(tables, stack).frame).name != name)
        stack = tables_stack(tables, stack).caller;
    return stack != 0;
}

bool has_thread(const uint32_t *threads, uint32_t tid)
{
    ARRAY_EACH (thread, threads)
        if (*thread == tid)
            return true;
    return false;
}

bool is_pool_worker(const struct view_thread *thread)
{
    return thread->wait.pool_worker || strcmp(thread->name, POOL_WORKER_NAME) == 0;
}

void append_place(char **text, const struct tables *tables, uint32_t id)
{
    struct frame frame = tables_frame(tables, id);
    append_escaped(text, id ? tables_string(tables, frame.name) : FRAME_UNKNOWN);
    if (!frame.line)
        return;
    text_append(text, " (");
    append_escaped(text, source_file_name(tables_string(tables, frame.file)));
    text_append(text, ":%u)", frame.line);
}

void append_stack(char **text, const struct tables *tables, uint32_t stack)
{
    enum { MOST_FRAMES = 10 };
    for (int shown = 0; stack && shown < MOST_FRAMES; stack = tables_stack(tables, stack).caller) {
        uint32_t frame = tables_stack(tables, stack).frame;
        if (tables_frame(tables, frame).kind != FRAME_MANAGED)
            continue;
        text_append(text, "  at ");
        append_place(text, tables, frame);
        text_append(text, "\n");
        shown++;
    }
}

void tally_add(struct tally **tallies, uint32_t value)
{
    size_t at = 0;
    while (at < arrlenu(*tallies) && (*tallies)[at].value != value)
        at++;
    if (at == arrlenu(*tallies))
        arrput(*tallies, ((struct tally){value, 0}));
    struct tally raised = {value, (*tallies)[at].count + 1};
    for (; at > 0 && (*tallies)[at - 1].count < raised.count; at--)
        (*tallies)[at] = (*tallies)[at - 1];
    (*tallies)[at] = raised;
}
