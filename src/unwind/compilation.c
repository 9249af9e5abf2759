/* The runtime describes the method to the JIT in a CORINFO_METHOD_INFO, which lies in one of the
 * frames that call the JIT. It begins:
 *
 *   MethodDesc:8  scope:8  IL:8  size of the IL:4  stack depth:4  handlers:4  options:4  region:4
 *
 * The JIT's own frames hold such structures too, for the methods that it inlines. */
#include "unwind/compilation.h"

#include "base/alloc.h"
#include "base/text.h"

enum { MOST_JIT_FRAMES = 128, MOST_BYTES = 16384, CALLING_FRAMES = 5 };

static bool looks_like_method_info(const uint64_t *words)
{
    enum { REGION_JIT = 3, LARGEST_IL = 1 << 24, LARGEST_COUNT = 1 << 16 };
    uint32_t il_size = (uint32_t)words[3];
    return (uint32_t)words[5] == REGION_JIT && words[0] && words[0] % 8 == 0 && words[1] &&
           words[2] && il_size && il_size < LARGEST_IL && words[3] >> 32 < LARGEST_COUNT &&
           (uint32_t)words[4] < LARGEST_COUNT;
}

/* The frame that names the method whose structure lies in `range`, or 0. */
static uint32_t find_compiled(struct sites *sites, struct memory *stack, struct address_range range)
{
    enum { WORDS = 6 };
    struct tables *tables = sites->tables;
    AUTO(array_release)
    uint64_t *words = memory_pointers(stack, range.start, MIN(range.end - range.start, MOST_BYTES));
    for (size_t i = 0; i + WORDS <= arrlenu(words); i++) {
        if (!looks_like_method_info(words + i))
            continue;
        AUTO(heap_release) char *method = names_method_name(sites->names, words[i]);
        if (!method)
            continue;
        AUTO(heap_release) char *label = xasprintf(FRAME_COMPILING "%s]", method);
        return tables_add_label(tables, label);
    }
    return 0;
}

void compilation_add_frame(struct sites *sites, struct memory *stack, struct walked_frame **frames)
{
    const struct tables *tables = sites->tables;
    size_t count = arrlenu(*frames), caller = 0;
    for (size_t i = 0; i < MIN(count, MOST_JIT_FRAMES); i++) {
        struct frame frame = tables_frame(tables, (*frames)[i].frame);
        if (frame.kind == FRAME_MANAGED)
            break;
        if (text_starts_with(tables_string(tables, frame.module), "libclrjit."))
            caller = i + 1;
    }
    if (!caller || caller + 1 >= count || !sites->names)
        return;
    struct walked_frame added = {.pc = (*frames)[caller].pc, .sp = (*frames)[caller].sp};
    uint64_t end = (*frames)[MIN(caller + CALLING_FRAMES, count - 1)].sp;
    added.frame = find_compiled(sites, stack, (struct address_range){added.sp, end});
    if (added.frame)
        arrins(*frames, caller, added);
}
