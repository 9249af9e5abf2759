#include "il/body.h"

#include "base/alloc.h"
#include "metadata/signature.h"

enum { MOST_SWITCH_TARGETS = 1 << 20 };

void il_code_release(struct il_code *code)
{
    arrfree(code->bytes);
    arrfree(code->map);
}

void *il_allocate(struct il_body *body, size_t size)
{
    arrput(body->blocks, xcalloc(1, size));
    return arrlast(body->blocks);
}

void il_release(struct il_body *body)
{
    ARRAY_EACH (block, body->blocks)
        free(*block);
    arrfree(body->blocks);
    arrfree(body->local_types);
}

void il_number(struct clrlens_body *graph)
{
    uint32_t position = 0;
    for (struct clrlens_instruction *at = graph->first; at; at = at->next)
        il_node(at)->position = ++position;
}

struct clrlens_instruction *il_insert_after(struct clrlens_body *graph,
                                            struct clrlens_instruction *at,
                                            enum clrlens_opcode opcode, int64_t operand)
{
    struct il_body *body = (struct il_body *)graph;
    struct clrlens_instruction *added = il_allocate(body, sizeof(struct il_node));
    *added = (struct clrlens_instruction){.previous = at,
                                          .next = at ? at->next : graph->first,
                                          .opcode = opcode,
                                          .original_offset = -1,
                                          .operand = operand};
    *(at ? &at->next : &graph->first) = added;
    *(added->next ? &added->next->previous : &graph->last) = added;
    if (opcode == CLRLENS_SWITCH && (operand < 0 || operand > MOST_SWITCH_TARGETS))
        body->failure = "a switch has too many targets";
    else if (opcode == CLRLENS_SWITCH)
        added->targets = il_allocate(body, (size_t)(operand + 1) * sizeof(void *));
    return added;
}

static void redirect(struct clrlens_instruction **reference, struct clrlens_instruction *added)
{
    if (*reference == added->next)
        *reference = added;
}

struct clrlens_instruction *il_insert_before(struct clrlens_body *graph,
                                             struct clrlens_instruction *at,
                                             enum clrlens_opcode opcode, int64_t operand)
{
    if (!at) {
        ((struct il_body *)graph)->failure = "insert_before was given no instruction";
        return il_insert_after(graph, NULL, opcode, operand);
    }
    struct clrlens_instruction *added = il_insert_after(graph, at->previous, opcode, operand);
    for (struct clrlens_instruction *branch = graph->first; branch; branch = branch->next) {
        redirect(&branch->target, added);
        for (int64_t i = 0; branch->targets && i < branch->operand; i++)
            redirect(&branch->targets[i], added);
    }
    for (struct clrlens_clause *clause = graph->clauses; clause; clause = clause->next) {
        redirect(&clause->try_first, added);
        redirect(&clause->handler_first, added);
        redirect(&clause->filter_first, added);
    }
    return added;
}

uint32_t il_add_local(struct clrlens_body *graph, const uint8_t *type, uint32_t size)
{
    struct il_body *body = (struct il_body *)graph;
    struct cursor in = cursor_over(type, size);
    signature_take_type(&in);
    if (in.failed || cursor_left(&in) || body->local_count >= IL_MOST_LOCALS) {
        body->failure = "a new local has no valid type, or is one too many";
        return 0;
    }
    bytes_append(&body->local_types, type, size);
    body->locals_token = 0;
    return body->local_count++;
}

bool il_clause_is_complete(const struct clrlens_clause *clause)
{
    return clause->try_first && clause->try_last && clause->handler_first && clause->handler_last &&
           il_clause_entry(clause);
}

/* Clauses that share one try block do not enclose each other. */
static bool encloses(const struct clrlens_clause *outer, const struct clrlens_clause *inner)
{
    return il_within(inner->handler_last, outer->try_first, outer->try_last) ||
           il_within(inner->try_first, il_clause_entry(outer), outer->handler_last);
}

void il_add_clause(struct clrlens_body *graph, const struct clrlens_clause *clause)
{
    struct il_body *body = (struct il_body *)graph;
    if (!il_clause_is_complete(clause)) {
        body->failure = "a new clause lacks an instruction";
        return;
    }
    il_number(graph);
    struct clrlens_clause **place = &graph->clauses, *added = il_allocate(body, sizeof *added);
    while (*place && !encloses(*place, clause))
        place = &(*place)->next;
    *added = *clause;
    added->next = *place;
    *place = added;
}
