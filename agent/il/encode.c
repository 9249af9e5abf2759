/* Always the fat header, long branches and fat clauses, so that no size depends on another. */
#include "base/alloc.h"
#include "il/body.h"
#include "il/opcodes.h"
#include "metadata/signature.h"

/* The first of the four opcodes that imply the indexes 0 to 3, or 0 if there are none. */
static unsigned first_implied_form(enum clrlens_opcode opcode)
{
    switch (opcode) {
    case CLRLENS_LDARG:
        return SHORT_LDARG_0;
    case CLRLENS_LDLOC:
        return SHORT_LDLOC_0;
    case CLRLENS_STLOC:
        return SHORT_STLOC_0;
    default:
        return 0;
    }
}

static bool append_short_form(uint8_t **bytes, enum clrlens_opcode opcode, int64_t operand)
{
    unsigned implied = first_implied_form(opcode);
    if (implied && operand < 4)
        bytes_append_uint(bytes, implied + (unsigned)operand, 1);
    else if (opcode_facts(opcode).operand == OPERAND_INDEX && operand <= UINT8_MAX)
        bytes_append_uint(bytes, (SHORT_LDARG + opcode - CLRLENS_LDARG) | (unsigned)operand << 8,
                          2);
    else if (opcode == CLRLENS_LDC_I4 && operand >= -1 && operand <= 8)
        bytes_append_uint(bytes, (uint64_t)(SHORT_LDC_MINUS_1 + 1 + operand), 1);
    else if (opcode == CLRLENS_LDC_I4 && operand >= INT8_MIN && operand <= INT8_MAX)
        bytes_append_uint(bytes, SHORT_LDC | (uint64_t)operand << 8, 2);
    else
        return false;
    return true;
}

/* Distances are right once every instruction has its offset. */
static void append_instruction(uint8_t **code, const struct clrlens_instruction *at)
{
    il_node(at)->offset = (uint32_t)arrlenu(*code);
    if (append_short_form(code, at->opcode, at->operand))
        return;
    if (at->opcode > UINT8_MAX)
        arrput(*code, TWO_BYTE_PREFIX);
    arrput(*code, (uint8_t)at->opcode);
    enum operand_kind kind = opcode_facts(at->opcode).operand;
    uint64_t operand = kind == OPERAND_BRANCH ? il_node(at->target)->offset - arrlenu(*code) - 4
                                              : (uint64_t)at->operand;
    bytes_append_uint(code, operand, operand_size(kind));
    size_t end = arrlenu(*code) + 4 * operand;
    for (uint64_t i = 0; kind == OPERAND_SWITCH && i < operand; i++)
        bytes_append_uint(code, il_node(at->targets[i])->offset - end, 4);
}

static void append_range(uint8_t **bytes, const struct clrlens_instruction *first,
                         const struct clrlens_instruction *last, size_t code_size)
{
    size_t end = last->next ? il_node(last->next)->offset : code_size;
    bytes_append_uint(bytes, il_node(first)->offset, 4);
    bytes_append_uint(bytes, end - il_node(first)->offset, 4);
}

static void append_clauses(uint8_t **bytes, const struct clrlens_clause *clauses, size_t code_size)
{
    size_t size = 4;
    for (const struct clrlens_clause *clause = clauses; clause; clause = clause->next)
        size += IL_FAT_CLAUSE_SIZE;
    bytes_append_uint(bytes, 0, -arrlenu(*bytes) % 4);
    bytes_append_uint(bytes, IL_SECTION_CLAUSES | IL_SECTION_FAT | size << 8, 4);
    for (const struct clrlens_clause *clause = clauses; clause; clause = clause->next) {
        bytes_append_uint(bytes, clause->kind, 4);
        append_range(bytes, clause->try_first, clause->try_last, code_size);
        append_range(bytes, clause->handler_first, clause->handler_last, code_size);
        bool filters = clause->kind == CLRLENS_FILTER;
        bytes_append_uint(bytes,
                          filters ? il_node(clause->filter_first)->offset : clause->caught_type, 4);
    }
}

static uint32_t define_locals(const struct il_body *body)
{
    AUTO(array_release) uint8_t *signature = NULL;
    arrput(signature, CONVENTION_LOCALS);
    signature_append_compressed(&signature, body->local_count);
    bytes_append(&signature, body->local_types, arrlenu(body->local_types));
    return body->scope->define_signature(body->scope, signature, (uint32_t)arrlenu(signature));
}

bool il_encode(struct il_body *body, struct il_code *code, struct error *err)
{
    const struct clrlens_body *graph = &body->graph;
    if (body->local_count && !body->locals_token)
        body->locals_token = define_locals(body);
    if (body->local_count && !body->locals_token)
        return error_set(err, "the runtime refused its new list of locals");

    AUTO(array_release) uint8_t *instructions = NULL;
    for (int pass = 0; pass < 2; pass++) {
        ARRAY_CLEAR(instructions);
        for (const struct clrlens_instruction *at = graph->first; at; at = at->next)
            append_instruction(&instructions, at);
    }
    size_t size = arrlenu(instructions);
    unsigned flags = IL_FAT;
    if (graph->clauses)
        flags |= IL_MORE_SECTIONS;
    if (body->zeroes_locals)
        flags |= IL_ZERO_LOCALS;
    bytes_append_uint(&code->bytes, flags | IL_FAT_HEADER_SIZE / 4 << 12, 2);
    bytes_append_uint(&code->bytes, body->max_stack, 2);
    bytes_append_uint(&code->bytes, size, 4);
    bytes_append_uint(&code->bytes, body->locals_token, 4);
    bytes_append(&code->bytes, instructions, size);
    if (graph->clauses)
        append_clauses(&code->bytes, graph->clauses, size);

    arrsetcap(code->map, 1);
    for (const struct clrlens_instruction *at = graph->first; at; at = at->next) {
        struct il_map_entry entry = {(uint32_t)at->original_offset, il_node(at)->offset, true};
        if (at->original_offset >= 0)
            arrput(code->map, entry);
    }
    return true;
}
