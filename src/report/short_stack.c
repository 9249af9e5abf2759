#include "report/short_stack.h"

#include "base/alloc.h"
#include "base/text.h"
#include "capture/continuation.h"

enum { LEAF_FRAMES = 2, MANAGED_FRAMES = 2, MODULES_NAMED = 2 };

/* The frames below the resumption of an await are those of whatever completed the task. */
static size_t count_answering(const struct tables *tables, const uint32_t *frames)
{
    bool has_managed = false;
    for (size_t at = 0; at < arrlenu(frames); at++) {
        if (has_managed && resumes_await(tables_frame_name(tables, frames[at])))
            return at;
        has_managed |= tables_frame(tables, frames[at]).kind == FRAME_MANAGED;
    }
    return arrlenu(frames);
}

static void keep_leaf(const struct tables *tables, const uint32_t *frames, size_t count, bool *kept)
{
    size_t named = 0, managed = 0, of_packages = 0;
    for (size_t at = 0; at < count; at++) {
        struct frame frame = tables_frame(tables, frames[at]);
        if (frame.application)
            return;
        if (!frame_is_unnamed(tables, frames[at]) && named++ < LEAF_FRAMES)
            kept[at] = true;
        if (frame.kind == FRAME_MANAGED && managed++ < MANAGED_FRAMES)
            kept[at] = true;
        if (frame.library && !of_packages++)
            kept[at] = true;
    }
}

bool *short_stack_choose(const struct tables *tables, const uint32_t *frames, bool wait_is_known)
{
    bool *kept = NULL, has_own = false;
    size_t answering = count_answering(tables, frames);
    for (size_t at = 0; at < arrlenu(frames); at++) {
        bool is_own = at < answering && tables_frame(tables, frames[at]).application;
        arrput(kept, is_own);
        if (is_own && !has_own && at && !frame_is_unnamed(tables, frames[at - 1]))
            kept[at - 1] = true;
        has_own |= is_own;
    }
    if (kept && (!has_own || !wait_is_known))
        keep_leaf(tables, frames, answering, kept);
    /* A reader must know of a stack that was not followed to its start. */
    if (kept && !tables_frame(tables, arrlast(frames)).module)
        arrlast(kept) = true;
    return kept;
}

void short_stack_describe_gap(const struct tables *tables, const uint32_t *frames, size_t count,
                              bool counted, char **text)
{
    AUTO(interner_deinit) struct interner modules = {.key_size = sizeof(uint32_t)};
    for (size_t at = 0; at < count; at++) {
        uint32_t module = tables_frame(tables, frames[at]).module;
        if (module)
            interner_add(&modules, &module);
    }
    text_append(text, counted ? "[%zu frames" : "[frames", count);
    for (uint32_t i = 0; i < MIN(modules.count, MODULES_NAMED); i++)
        text_append(text, "%s%s", i ? ", " : " in ",
                    tables_string(tables, *(const uint32_t *)interner_key(&modules, i)));
    if (modules.count > MODULES_NAMED)
        text_append(text, " and %u more", modules.count - MODULES_NAMED);
    text_append(text, "]");
}
