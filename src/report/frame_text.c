#include "report/frame_text.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

enum { SHORTEST_FOLD = 3, LONGEST_CYCLE = 8 };

static void append_arguments(const struct tables *tables, uint32_t arguments, char **text)
{
    if (arguments)
        text_append(text, "<%s>", tables_string(tables, arguments));
}

void frame_describe(const struct tables *tables, uint32_t id, char **text)
{
    struct frame frame = tables_frame(tables, id);
    const char *name = tables_string(tables, frame.name), *member = strrchr(name, '.');
    if (member && member > name && member[-1] == '.') /* ..ctor */
        member--;
    if (!member || !frame.type_arguments)
        member = name + strlen(name);
    text_append(text, "%.*s", (int)(member - name), name);
    append_arguments(tables, frame.type_arguments, text);
    text_append(text, "%s", member);
    append_arguments(tables, frame.method_arguments, text);
    text_append(text, "%s", tables_string(tables, frame.signature));
    const char *module = tables_string(tables, frame.module);
    if (frame.line) {
        text_append(text, "  %s:%u", source_file_name(tables_string(tables, frame.file)),
                    frame.line);
    } else if (frame.kind == FRAME_NATIVE && !text_starts_with(name, module)) {
        text_append(text, "  (%s)", module);
    }
    if (frame.inlined)
        text_append(text, "  (inlined)");
}

/* How many frames from `at` on are unnamed and of one module. */
static size_t unnamed_run(const struct tables *tables, const uint32_t *frames, size_t at)
{
    uint32_t module = tables_frame(tables, frames[at]).module;
    size_t end = at;
    while (end < arrlenu(frames) && frame_is_unnamed(tables, frames[end]) &&
           tables_frame(tables, frames[end]).module == module)
        end++;
    return end - at;
}

/* How many whole times the `period` frames before `at` come again. */
static size_t repeats(const uint32_t *frames, size_t at, size_t period)
{
    size_t end = at;
    while (end < arrlenu(frames) && frames[end] == frames[end - period])
        end++;
    return (end - at) / period;
}

/* Describes the frames from `at` on in one line if they can be folded; returns how many. */
static size_t fold(const struct tables *tables, const uint32_t *frames, size_t at, char **line)
{
    size_t unnamed = unnamed_run(tables, frames, at);
    if (unnamed > 1) {
        text_append(line, "      [%zu frames in %s]", unnamed,
                    tables_string(tables, tables_frame(tables, frames[at]).module));
        return unnamed;
    }
    for (size_t period = 1; period <= MIN(at, LONGEST_CYCLE); period++) {
        size_t times = repeats(frames, at, period);
        if (times < SHORTEST_FOLD)
            continue;
        if (period == 1)
            text_append(line, "      [the frame above, %zu more times]", times);
        else
            text_append(line, "      [the %zu frames above, %zu more times]", period, times);
        return times * period;
    }
    return 0;
}

size_t frames_describe(const struct tables *tables, const uint32_t *frames, size_t at, bool folding,
                       char **line, bool *application)
{
    size_t folded = folding ? fold(tables, frames, at, line) : 0;
    *application = !folded && tables_frame(tables, frames[at]).application;
    if (folded)
        return folded;
    text_append(line, *application ? "    > " : "      ");
    frame_describe(tables, frames[at], line);
    return 1;
}
