/* A method's debug information is a header of sizes and then its bounds: a list, by native offset,
 * of {native step, IL offset + 3, flags}. Numbers are written in nibbles, low nibble first: 3 bits
 * of value, highest first, and a top bit that says more follow.
 *
 *   .NET 8, 9   sizes of bounds and variables; a count; then each field as a number
 *   .NET 10     as before, but a first size of ~0 announces bounds for a profiler's rewritten IL
 *               too; a count and two widths; then the fields packed in bits, flags first
 *   .NET 11     a first size of 0 announces six sizes; the flags have a third bit
 *
 * Up to .NET 10, JIT code has a byte before the header that tells of two optional blocks. */
#include "clr/il_offsets.h"

#include "base/alloc.h"
#include "base/cursor.h"

enum {
    HAS_PATCHPOINTS = 1,
    HAS_INLINE_TREE = 2,
    PATCHPOINT_FIELDS = 24, /* from the number of locals on; then 4 bytes for each local */

    R2R_SECTION_COUNT_AT = 12,
    R2R_SECTIONS_AT = 16,
    R2R_SECTION_SIZE = 12,
    R2R_DEBUG_INFO = 105,
    MOST_R2R_SECTIONS = 64,
    R2R_BLOCK = 16,

    IL_EPILOG = 0,
    IL_PROLOG,
    IL_NONE,
    IL_BIAS,
    LONGEST_BOUNDS = 1 << 20,
    DEEPEST_INLINING = 32,
};

/* In an inline tree, the steps of IL offsets start from the one that stands for the prolog. */
#define FIRST_IL_STEP ((uint32_t)-2)

struct bits {
    struct cursor in;
    uint64_t held;
    unsigned held_count;
};

static uint32_t read_bits(struct bits *bits, unsigned count)
{
    for (; bits->held_count < count; bits->held_count += 8)
        bits->held |= (uint64_t)cursor_u8(&bits->in) << bits->held_count;
    uint32_t value = bits->held & ((UINT64_C(1) << count) - 1);
    bits->held >>= count;
    bits->held_count -= count;
    return value;
}

static uint32_t read_number(struct bits *bits)
{
    uint32_t value = 0, nibble;
    do {
        nibble = read_bits(bits, 4);
        value = value << 3 | (nibble & 7);
    } while (nibble & 8);
    return value;
}

/* Up to .NET 10. Moves `*info` past the optional blocks, and returns the one with the inline tree.
 */
static struct address_range skip_blocks(const struct clr *clr, struct memory *memory,
                                        uint64_t *info)
{
    uint8_t blocks = memory_u8(memory, (*info)++);
    if (blocks & HAS_PATCHPOINTS) {
        *info += clr->layout.debug.patchpoint_locals;
        *info += PATCHPOINT_FIELDS + UINT64_C(4) * memory_u32(memory, *info);
    }
    if (!(blocks & HAS_INLINE_TREE))
        return (struct address_range){0};
    uint64_t start = *info + 4;
    *info = start + memory_u32(memory, *info);
    return (struct address_range){start, *info};
}

static uint64_t jit_debug_info(const struct clr *clr, struct memory *memory, uint64_t code_header)
{
    uint64_t info = memory_pointer(memory, code_header);
    if (info && clr->layout.debug.bounds_format != BOUNDS_SIX_SIZES)
        skip_blocks(clr, memory, &info);
    return info;
}

/* A number of ReadyToRun's native format: its low 1 bits count the bytes that follow. */
static uint32_t read_native(struct memory *memory, uint64_t *address)
{
    unsigned more = __builtin_ctz(~(memory_u8(memory, *address) & 15U));
    uint64_t value = 0;
    memory_read(memory, *address, &value, more + 1);
    *address += more + 1;
    return (uint32_t)(value >> (more == 4 ? 8 : more + 1));
}

/* A sparse array: a table of blocks of 16 elements, each a binary tree on the index's bits. A node
 * says which children it has and how far on the second is, or that it has just one element. */
static uint64_t native_array_element(struct memory *memory, uint64_t array, uint32_t index)
{
    uint32_t header = read_native(memory, &array), block = 0;
    size_t entry_size = 1U << MIN(header & 3, 2);
    if (index >= header >> 2 ||
        !memory_read(memory, array + index / R2R_BLOCK * entry_size, &block, entry_size))
        return 0;
    uint64_t node = array + block;
    for (uint32_t bit = R2R_BLOCK / 2; bit; bit /= 2) {
        uint64_t next = node;
        uint32_t value = read_native(memory, &next);
        uint32_t child = index & bit ? 2 : 1;
        if (!(value & child))
            return value == index % R2R_BLOCK << 2 ? next : 0;
        node = index & bit ? node + (value >> 2) : next;
    }
    return node;
}

static uint64_t precompiled_debug_info(const struct clr *clr, struct memory *memory,
                                       const struct managed_code *code)
{
    uint64_t header = memory_pointer(memory, code->r2r_info + clr->layout.code.r2r_header);
    uint32_t count = MIN(memory_u32(memory, header + R2R_SECTION_COUNT_AT), MOST_R2R_SECTIONS);
    for (uint64_t section = header + R2R_SECTIONS_AT; count; count--, section += R2R_SECTION_SIZE) {
        if (memory_u32(memory, section) != R2R_DEBUG_INFO)
            continue;
        uint64_t array = code->image_base + memory_u32(memory, section + 4);
        uint64_t element = native_array_element(memory, array, code->function_index);
        if (!element)
            return 0;
        /* Methods with the same information share it. */
        uint64_t next = element;
        uint32_t back = read_native(memory, &next);
        return back ? element - back : next;
    }
    return 0;
}

/* Moves `*info` on to the bounds of the original IL, and returns their size. */
static uint32_t find_bounds(enum bounds_format format, struct memory *memory, uint64_t *info)
{
    uint8_t bytes[48];
    struct bits header = {.in =
                              cursor_over(bytes, memory->read(memory, *info, bytes, sizeof bytes))};
    uint32_t size = read_number(&header), original_size = 0;
    uint64_t original_at = 0;
    if (format == BOUNDS_SIX_SIZES && !size) {
        size = read_number(&header);
        original_at = (uint64_t)size + read_number(&header);
        original_size = read_number(&header);
        read_number(&header);
        read_number(&header);
    } else if (format == BOUNDS_PACKED && size == UINT32_MAX) {
        original_at = size = read_number(&header);
        original_size = read_number(&header);
    }
    read_number(&header);
    *info += header.in.offset + (original_size ? original_at : 0);
    if (header.in.failed)
        return 0;
    return original_size ? original_size : size;
}

static bool search_bounds(enum bounds_format format, struct cursor in, uint64_t wanted,
                          uint32_t *il_offset)
{
    struct bits bits = {.in = in};
    uint32_t count = read_number(&bits);
    bool packed = format != BOUNDS_NIBBLES;
    unsigned native_width = packed ? read_number(&bits) % 32 + 1 : 0;
    unsigned il_width = packed ? read_number(&bits) % 32 + 1 : 0;
    if (packed)
        read_bits(&bits, bits.held_count);

    bool in_body = false, found = false;
    for (uint64_t native = 0; count && !bits.in.failed; count--) {
        uint32_t il;
        if (packed) {
            read_bits(&bits, format == BOUNDS_SIX_SIZES ? 3 : 2);
            native += read_bits(&bits, native_width);
            il = read_bits(&bits, il_width);
        } else {
            native += read_number(&bits);
            il = read_number(&bits);
            read_number(&bits);
        }
        if (native > wanted)
            break;
        /* An epilog belongs to the statement before it. A later prolog is a funclet's. */
        if (il == IL_EPILOG)
            continue;
        found = il >= IL_BIAS || (il == IL_PROLOG && !in_body);
        *il_offset = il >= IL_BIAS ? il - IL_BIAS : 0;
        in_body |= il >= IL_BIAS;
    }
    return found && !bits.in.failed;
}

bool il_offset_at(const struct clr *clr, struct memory *memory, const struct managed_code *code,
                  uint64_t address, uint32_t *il_offset)
{
    uint64_t info = code->kind == CODE_JIT ? jit_debug_info(clr, memory, code->code_header)
                                           : precompiled_debug_info(clr, memory, code);
    uint32_t size = info ? find_bounds(clr->layout.debug.bounds_format, memory, &info) : 0;
    if (!size || size > LONGEST_BOUNDS)
        return false;
    AUTO(heap_release) uint8_t *bounds = xrealloc(NULL, size);
    return memory_read(memory, info, bounds, size) &&
           search_bounds(clr->layout.debug.bounds_format, cursor_over(bounds, size),
                         address - code->method_start, il_offset);
}

static struct address_range find_inline_tree(const struct clr *clr, struct memory *memory,
                                             uint64_t code_header)
{
    enum { SIZES = 6, TREE = 4 };
    uint64_t info = memory_pointer(memory, code_header);
    if (!info)
        return (struct address_range){0};
    if (clr->layout.debug.bounds_format != BOUNDS_SIX_SIZES)
        return skip_blocks(clr, memory, &info);
    uint8_t bytes[48];
    struct bits header = {.in =
                              cursor_over(bytes, memory->read(memory, info, bytes, sizeof bytes))};
    if (read_number(&header))
        return (struct address_range){0};
    uint32_t sizes[SIZES];
    for (int i = 0; i < SIZES; i++) {
        sizes[i] = read_number(&header);
        info += i < TREE ? sizes[i] : 0;
    }
    info += header.in.offset;
    return (struct address_range){info, info + (header.in.failed ? 0 : sizes[TREE])};
}

/* Adds the next number, whose sign is its lowest bit, to `*value`. */
static uint32_t read_step(struct bits *bits, uint32_t *value)
{
    uint32_t number = read_number(bits);
    *value += number & 1 ? 0 - (number >> 1) : number >> 1;
    return *value;
}

/* Node 0 is the compiled method. A node's IL offset is that of the call, in its parent. */
struct inline_node {
    uint64_t method_desc;
    uint32_t il_offset, child, sibling, parent;
    bool is_listed;
};

static struct inline_node *read_inline_nodes(struct bits *bits, uint32_t count)
{
    struct inline_node *nodes = NULL;
    uint32_t il_offset = FIRST_IL_STEP, child = 0, sibling = 0;
    while (arrlenu(nodes) < count && !bits->in.failed) {
        struct inline_node node = {.method_desc = read_bits(bits, 32)};
        node.method_desc |= (uint64_t)read_bits(bits, 32) << 32;
        node.il_offset = read_step(bits, &il_offset);
        node.child = read_step(bits, &child);
        node.sibling = read_step(bits, &sibling);
        arrput(nodes, node);
    }
    /* Each node is in one list of children, which also ends a list that runs in a circle. */
    for (uint32_t i = 0; i < arrlenu(nodes); i++)
        for (uint32_t at = nodes[i].child; at && at < arrlenu(nodes) && !nodes[at].is_listed;
             at = nodes[at].sibling) {
            nodes[at].parent = i;
            nodes[at].is_listed = true;
        }
    return nodes;
}

/* The block has the counts of nodes and of mappings; nodes {MethodDesc in 16 plain nibbles, IL
 * offset, child, sibling}; and mappings {native step, node, IL offset, flags}. */
static struct il_position *inlined_calls_in(const struct debug_layout *layout, struct cursor tree,
                                            uint64_t native_offset)
{
    struct bits bits = {.in = tree};
    uint32_t node_count = read_number(&bits), mapping_count = read_number(&bits);
    AUTO(array_release) struct inline_node *nodes = read_inline_nodes(&bits, node_count);
    uint32_t node = 0, il_offset = FIRST_IL_STEP, found = 0, found_offset = 0;
    for (uint64_t native = 0; mapping_count && !bits.in.failed; mapping_count--) {
        native += read_number(&bits);
        if (native > native_offset)
            break;
        found = read_step(&bits, &node);
        found_offset = read_step(&bits, &il_offset);
        read_number(&bits);
    }
    struct il_position *calls = NULL;
    if (bits.in.failed || found >= arrlenu(nodes))
        return NULL;
    for (; found && arrlenu(calls) < DEEPEST_INLINING; found = nodes[found].parent) {
        uint32_t known = found_offset > INT32_MAX ? NO_IL_OFFSET : found_offset;
        arrput(calls, ((struct il_position){nodes[found].method_desc, known}));
        found_offset = layout->places_inlined_calls ? nodes[found].il_offset : NO_IL_OFFSET;
    }
    return calls;
}

struct il_position *inlined_calls_at(const struct clr *clr, struct memory *memory,
                                     const struct managed_code *code, uint64_t address)
{
    struct address_range tree = {0};
    if (code->kind == CODE_JIT)
        tree = find_inline_tree(clr, memory, code->code_header);
    size_t size = tree.end - tree.start;
    if (!size || size > LONGEST_BOUNDS)
        return NULL;
    AUTO(heap_release) uint8_t *bytes = xrealloc(NULL, size);
    if (!memory_read(memory, tree.start, bytes, size))
        return NULL;
    return inlined_calls_in(&clr->layout.debug, cursor_over(bytes, size),
                            address - code->method_start);
}
