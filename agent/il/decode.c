/* A body is a tiny header (one byte: size << 2 | 2) or a fat one (flags:2 stack:2 size:4 locals:4),
 * the code, and then sections of clauses, each at a multiple of 4 (ECMA-335 II.25.4). */
#include "base/alloc.h"
#include "il/body.h"
#include "il/opcodes.h"
#include "metadata/metadata.h"
#include "metadata/signature.h"

struct decoder {
    struct il_body *body;
    uint32_t size;
    struct clrlens_instruction **starting_at; /* by offset */
    bool failed;
};

static void decoder_release(struct decoder *decoder)
{
    free(decoder->starting_at);
}

static struct clrlens_instruction *instruction_at(struct decoder *decoder, int64_t offset)
{
    struct clrlens_instruction *found =
        offset >= 0 && offset < decoder->size ? decoder->starting_at[offset] : NULL;
    decoder->failed |= !found;
    return found;
}

static struct clrlens_instruction *instruction_before(struct decoder *decoder, int64_t offset)
{
    if (offset == decoder->size)
        return decoder->body->graph.last;
    struct clrlens_instruction *next = instruction_at(decoder, offset);
    return next ? next->previous : NULL;
}

/* Gives the long form, and for a branch the distance as its operand. */
static enum clrlens_opcode read_instruction(struct cursor *in, int64_t *operand)
{
    static const enum clrlens_opcode implied[] = {CLRLENS_LDARG, CLRLENS_LDLOC, CLRLENS_STLOC};
    unsigned code = cursor_u8(in);
    switch (code) {
    case SHORT_LDARG_0 ... SHORT_STLOC_0 + 3:
        *operand = (code - SHORT_LDARG_0) % 4;
        return implied[(code - SHORT_LDARG_0) / 4];
    case SHORT_LDARG ... SHORT_LDARG + 5:
        *operand = cursor_u8(in);
        return CLRLENS_LDARG + code - SHORT_LDARG;
    case SHORT_LDC_MINUS_1 ... SHORT_LDC - 1:
        *operand = (int64_t)code - SHORT_LDC_MINUS_1 - 1;
        return CLRLENS_LDC_I4;
    case SHORT_LDC:
    case SHORT_BR ... CLRLENS_BR - 1:
    case SHORT_LEAVE:
        *operand = (cursor_u8(in) ^ 0x80) - 0x80;
        if (code == SHORT_LDC)
            return CLRLENS_LDC_I4;
        return code == SHORT_LEAVE ? CLRLENS_LEAVE : CLRLENS_BR + code - SHORT_BR;
    case TWO_BYTE_PREFIX:
        code = code << 8 | cursor_u8(in);
        break;
    default:
        break;
    }
    enum operand_kind kind = opcode_facts(code).operand;
    in->failed |= kind == OPERAND_INVALID;
    *operand = (int64_t)cursor_uint(in, operand_size(kind));
    if (kind == OPERAND_BRANCH || code == CLRLENS_LDC_I4)
        *operand = (int32_t)*operand;
    return code;
}

struct cursor il_instructions(struct cursor body)
{
    unsigned flags = cursor_u8(&body);
    if ((flags & 3) != IL_FAT)
        return cursor_take(&body, flags >> 2);
    size_t header_size = (size_t)(cursor_u8(&body) >> 4) * 4;
    cursor_u16(&body); /* the stack's depth */
    uint32_t size = cursor_u32(&body);
    cursor_seek(&body, header_size);
    return cursor_take(&body, size);
}

uint32_t il_locals_token(struct cursor body)
{
    if ((cursor_u8(&body) & 3) != IL_FAT)
        return 0;
    cursor_seek(&body, IL_FAT_HEADER_SIZE - sizeof(uint32_t));
    return cursor_u32(&body);
}

uint32_t il_next_callee(struct cursor *instructions)
{
    while (!instructions->failed && cursor_left(instructions)) {
        int64_t operand = 0;
        enum clrlens_opcode opcode = read_instruction(instructions, &operand);
        if (opcode == CLRLENS_SWITCH)
            cursor_bytes(instructions, (size_t)operand * 4);
        if (opcode == CLRLENS_CALL || opcode == CLRLENS_CALLVIRT || opcode == CLRLENS_NEWOBJ)
            return (uint32_t)operand;
    }
    return 0;
}

static void read_code(struct decoder *decoder, struct cursor code)
{
    struct clrlens_body *graph = &decoder->body->graph;
    struct cursor in = code;
    while (cursor_left(&in)) {
        uint32_t offset = (uint32_t)in.offset;
        int64_t operand = 0;
        enum clrlens_opcode opcode = read_instruction(&in, &operand);
        if (opcode == CLRLENS_SWITCH)
            cursor_bytes(&in, (size_t)operand * 4);
        if (in.failed)
            break;
        decoder->starting_at[offset] = il_insert_after(graph, graph->last, opcode, operand);
        il_node(graph->last)->offset = offset;
    }
    decoder->failed |= in.failed || !graph->first || decoder->body->failure;
    for (struct clrlens_instruction *at = graph->first; at && !decoder->failed; at = at->next) {
        int64_t end = at->next ? il_node(at->next)->offset : decoder->size;
        if (opcode_facts(at->opcode).operand == OPERAND_BRANCH) {
            at->target = instruction_at(decoder, end + at->operand);
            at->operand = 0;
        } else if (at->opcode == CLRLENS_SWITCH) {
            cursor_seek(&code, (size_t)(end - 4 * at->operand));
            for (int64_t i = 0; i < at->operand; i++)
                at->targets[i] = instruction_at(decoder, end + (int32_t)cursor_u32(&code));
        }
    }
}

static struct clrlens_clause read_clause(struct decoder *decoder, struct cursor *in, bool fat)
{
    size_t offset_size = fat ? 4 : 2;
    size_t length_size = fat ? 4 : 1;
    struct clrlens_clause clause = {.kind = cursor_uint(in, offset_size)};
    int64_t start = (int64_t)cursor_uint(in, offset_size);
    clause.try_first = instruction_at(decoder, start);
    clause.try_last = instruction_before(decoder, start + (int64_t)cursor_uint(in, length_size));
    start = (int64_t)cursor_uint(in, offset_size);
    clause.handler_first = instruction_at(decoder, start);
    clause.handler_last =
        instruction_before(decoder, start + (int64_t)cursor_uint(in, length_size));
    uint32_t last = cursor_u32(in);
    if (clause.kind == CLRLENS_FILTER)
        clause.filter_first = instruction_at(decoder, last);
    else if (clause.kind == CLRLENS_CATCH)
        clause.caught_type = last;
    decoder->failed |= !il_clause_is_complete(&clause);
    return clause;
}

static size_t clause_size(uint8_t section_kind)
{
    return section_kind & IL_SECTION_FAT ? IL_FAT_CLAUSE_SIZE : IL_SMALL_CLAUSE_SIZE;
}

/* Some compilers leave the section's header out of its size. */
static size_t read_clause_count(struct cursor *in, uint8_t section_kind)
{
    return (cursor_uint(in, 3) & (section_kind & IL_SECTION_FAT ? 0xffffff : 0xff)) /
           clause_size(section_kind);
}

static void read_sections(struct decoder *decoder, struct cursor *in)
{
    struct clrlens_clause **tail = &decoder->body->graph.clauses;
    for (uint8_t kind = IL_SECTION_MORE; kind & IL_SECTION_MORE && !decoder->failed;) {
        cursor_seek(in, roundup(in->offset, 4));
        kind = cursor_u8(in);
        bool fat = kind & IL_SECTION_FAT;
        size_t count = read_clause_count(in, kind);
        decoder->failed |= !(kind & IL_SECTION_CLAUSES);
        for (; count && !decoder->failed; count--, tail = &(*tail)->next) {
            *tail = il_allocate(decoder->body, sizeof **tail);
            **tail = read_clause(decoder, in, fat);
            decoder->failed |= in->failed;
        }
    }
}

static bool read_locals(struct il_body *body)
{
    if (!body->locals_token)
        return true;
    struct cursor in = body->scope->signature(body->scope, body->locals_token);
    in.failed |= cursor_u8(&in) != CONVENTION_LOCALS;
    body->local_count = metadata_compressed(&in);
    for (uint32_t i = 0; i < body->local_count && !in.failed; i++) {
        struct cursor type = signature_take_type(&in);
        bytes_append(&body->local_types, type.data, type.size);
    }
    return !in.failed;
}

static void set_original_offsets(struct decoder *decoder, const struct il_map_entry *map)
{
    for (struct clrlens_instruction *at = decoder->body->graph.first; at && !map; at = at->next)
        at->original_offset = (int32_t)il_node(at)->offset;
    ARRAY_EACH (entry, map)
        if (entry->current < decoder->size && decoder->starting_at[entry->current])
            decoder->starting_at[entry->current]->original_offset = (int32_t)entry->original;
}

size_t il_size_of(const uint8_t *body)
{
    enum { MOST_SECTIONS = 64 };
    if ((*body & 3) != IL_FAT)
        return 1 + (*body >> 2);
    struct cursor in = cursor_over(body, SIZE_MAX);
    cursor_seek(&in, 4);
    size_t size = (size_t)(body[1] >> 4) * 4 + cursor_u32(&in);
    uint8_t kind = *body & IL_MORE_SECTIONS ? IL_SECTION_MORE : 0;
    for (int count = 0; kind & IL_SECTION_MORE && count < MOST_SECTIONS; count++) {
        cursor_seek(&in, roundup(size, 4));
        kind = cursor_u8(&in);
        size_t clause_count = read_clause_count(&in, kind);
        size = in.offset + clause_count * clause_size(kind);
    }
    return size;
}

bool il_decode(struct il_body *body, const struct il_scope *scope, struct cursor signature,
               const struct il_code *code, struct error *err)
{
    *body = (struct il_body){.scope = scope, .signature = signature};
    struct cursor in = cursor_over(code->bytes, arrlenu(code->bytes));
    unsigned flags = cursor_u8(&in);
    uint32_t size = flags >> 2;
    if ((flags & 3) == IL_FAT) {
        size_t header_size = (size_t)(cursor_u8(&in) >> 4) * 4;
        body->max_stack = cursor_u16(&in);
        size = cursor_u32(&in);
        body->locals_token = cursor_u32(&in);
        body->zeroes_locals = flags & IL_ZERO_LOCALS;
        in.failed |= header_size < IL_FAT_HEADER_SIZE;
        cursor_seek(&in, header_size);
    } else {
        in.failed |= (flags & 3) != IL_TINY;
        body->max_stack = 8;
        flags = 0;
    }
    struct cursor instructions = cursor_take(&in, size);
    if (in.failed || !read_locals(body))
        return error_set(err, "its header or its list of locals is damaged");

    AUTO(decoder_release)
    struct decoder decoder = {body, size, xcalloc(size, sizeof(void *)), false};
    read_code(&decoder, instructions);
    if (decoder.failed)
        return error_set(err, "it has an unknown instruction, or a branch to no instruction");
    if (flags & IL_MORE_SECTIONS)
        read_sections(&decoder, &in);
    set_original_offsets(&decoder, code->map);
    return !decoder.failed || error_set(err, "its exception clauses are damaged");
}
