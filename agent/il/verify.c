/* Checks the rules of ECMA-335 III.1.7, III.2 and I.12.4.2 whose breach makes the JIT compiler
 * reject a method. It does not check types.
 *
 * First every operand is checked on its own. Then the depth of the evaluation stack is followed
 * through the graph, from the method's entry and from each handler's, with a list of instructions
 * that are still to be visited. An instruction must be reached with the same depth on every path,
 * so each is visited once. */
#include "base/alloc.h"
#include "il/body.h"
#include "il/opcodes.h"
#include "metadata/signature.h"

enum { UNREACHED = -1 };

struct verifier {
    struct il_body *body;
    struct method_signature signature;
    const struct clrlens_instruction **unvisited;
};

/* These return what is wrong, or NULL. */

static bool is_ours(const struct clrlens_instruction *instruction)
{
    return instruction && il_node(instruction)->position;
}

static const char *check_operand(const struct verifier *verifier,
                                 const struct clrlens_instruction *at)
{
    const struct il_body *body = verifier->body;
    uint64_t operand = (uint64_t)at->operand;
    switch (opcode_facts(at->opcode).operand) {
    case OPERAND_INVALID:
        return "there is no such instruction";
    case OPERAND_INDEX:
        if (at->opcode >= CLRLENS_LDLOC)
            return operand < body->local_count ? NULL : "there is no such local";
        return operand < verifier->signature.count + verifier->signature.has_this
                   ? NULL
                   : "there is no such argument";
    case OPERAND_TOKEN:
        return operand <= UINT32_MAX && body->scope->has_token(body->scope, (uint32_t)operand)
                   ? NULL
                   : "there is no such token";
    case OPERAND_BRANCH:
        return is_ours(at->target) ? NULL : "a branch has no target";
    case OPERAND_SWITCH:
        for (uint64_t i = 0; i < operand; i++)
            if (!at->targets || !is_ours(at->targets[i]))
                return "a switch lacks a target";
        return NULL;
    default:
        return NULL;
    }
}

static bool is_prefix(enum clrlens_opcode opcode)
{
    return (opcode >= CLRLENS_UNALIGNED && opcode <= CLRLENS_TAIL) ||
           opcode == CLRLENS_CONSTRAINED || opcode == CLRLENS_READONLY;
}

static bool takes_prefix(enum clrlens_opcode opcode, enum clrlens_opcode prefix)
{
    switch (opcode) {
    case CLRLENS_CALL:
    case CLRLENS_CALLVIRT:
        return prefix != CLRLENS_UNALIGNED && prefix != CLRLENS_VOLATILE;
    case CLRLENS_CALLI:
        return prefix == CLRLENS_TAIL || prefix == CLRLENS_READONLY;
    case CLRLENS_LDFTN:
        return prefix == CLRLENS_CONSTRAINED;
    case CLRLENS_LDELEMA:
        return prefix == CLRLENS_READONLY;
    case CLRLENS_LDSFLD:
    case CLRLENS_STSFLD:
        return prefix == CLRLENS_VOLATILE;
    case CLRLENS_LDIND_I1 ... CLRLENS_STIND_R8:
    case CLRLENS_STIND_I:
    case CLRLENS_LDFLD:
    case CLRLENS_STFLD:
    case CLRLENS_LDOBJ:
    case CLRLENS_STOBJ:
    case CLRLENS_CPBLK:
    case CLRLENS_INITBLK:
        return prefix == CLRLENS_UNALIGNED || prefix == CLRLENS_VOLATILE;
    default:
        return false;
    }
}

static const char *check_prefix(const struct clrlens_instruction *prefix)
{
    enum { KINDS_OF_PREFIX = 5 };
    const struct clrlens_instruction *at = prefix;
    for (int count = 0; at && is_prefix(at->opcode) && count < KINDS_OF_PREFIX; count++)
        at = at->next;
    return at == prefix || (at && takes_prefix(at->opcode, prefix->opcode))
               ? NULL
               : "a prefix is parted from its instruction";
}

static bool in_try(const struct clrlens_clause *clause, const struct clrlens_instruction *at)
{
    return il_within(at, clause->try_first, clause->try_last);
}

/* A filter counts as part of its handler. */
static bool in_handler(const struct clrlens_clause *clause, const struct clrlens_instruction *at)
{
    return il_within(at, il_clause_entry(clause), clause->handler_last);
}

static bool catches(const struct clrlens_clause *clause)
{
    return clause->kind == CLRLENS_CATCH || clause->kind == CLRLENS_FILTER;
}

/* From any catch block of a try block, `leave` may go back to anywhere in it, as Visual Basic's
 * GoTo does. */
static bool goes_back(const struct il_body *body, const struct clrlens_clause *into,
                      const struct clrlens_instruction *from)
{
    for (const struct clrlens_clause *clause = body->graph.clauses; clause; clause = clause->next)
        if (clause->try_first == into->try_first && clause->try_last == into->try_last &&
            catches(clause) && in_handler(clause, from))
            return from->opcode == CLRLENS_LEAVE;
    return false;
}

static const char *check_crossing(const struct il_body *body, const struct clrlens_clause *clause,
                                  const struct clrlens_instruction *from,
                                  const struct clrlens_instruction *to, int depth)
{
    bool leaves = from->opcode == CLRLENS_LEAVE;
    if (in_handler(clause, to) && !in_handler(clause, from))
        return "control enters a handler";
    if (in_handler(clause, from) && !in_handler(clause, to))
        return leaves && catches(clause) ? NULL : "control runs out of a handler";
    if (in_try(clause, from) && !in_try(clause, to) && !leaves)
        return "control runs out of a try block";
    if (in_try(clause, to) && !in_try(clause, from) && (to != clause->try_first || depth) &&
        !goes_back(body, clause, from))
        return "control enters a try block in its middle, or with values on the stack";
    return NULL;
}

static const char *reach(struct verifier *verifier, const struct clrlens_instruction *to, int depth)
{
    if (il_node(to)->depth != UNREACHED)
        return il_node(to)->depth == depth ? NULL : "two paths meet with different stacks";
    il_node(to)->depth = depth;
    verifier->body->max_stack = MAX(verifier->body->max_stack, (uint32_t)depth);
    arrput(verifier->unvisited, to);
    return depth > UINT16_MAX ? "the stack is too deep" : NULL;
}

static const char *follow(struct verifier *verifier, const struct clrlens_instruction *from,
                          const struct clrlens_instruction *to, int depth)
{
    if (!to)
        return "control runs past the method's end";
    const char *fault = NULL;
    for (const struct clrlens_clause *clause = verifier->body->graph.clauses; clause && !fault;
         clause = clause->next)
        fault = check_crossing(verifier->body, clause, from, to, depth);
    return fault ? fault : reach(verifier, to, depth);
}

static const char *check_exit(const struct verifier *verifier, const struct clrlens_instruction *at)
{
    bool is_protected = false, in_catch = false, in_finally = false, ends_filter = false;
    for (const struct clrlens_clause *clause = verifier->body->graph.clauses; clause;
         clause = clause->next) {
        is_protected |= in_try(clause, at) || in_handler(clause, at);
        *(catches(clause) ? &in_catch : &in_finally) |= in_handler(clause, at);
        ends_filter |= clause->kind == CLRLENS_FILTER && at->next == clause->handler_first;
    }
    bool returns = at->opcode == CLRLENS_RET;
    bool has_value = signature_peek(verifier->signature.result) != ELEMENT_VOID &&
                     !verifier->body->returns_no_value;
    if (returns && il_node(at)->depth != has_value)
        return "ret finds too much or too little on the stack";
    if ((returns || at->opcode == CLRLENS_JMP) && is_protected)
        return "ret or jmp is inside a try block or a handler";
    if ((at->opcode == CLRLENS_ENDFINALLY && !in_finally) ||
        (at->opcode == CLRLENS_RETHROW && !in_catch) ||
        (at->opcode == CLRLENS_ENDFILTER && !ends_filter))
        return "endfinally, endfilter or rethrow is outside its kind of handler";
    return NULL;
}

static const char *visit(struct verifier *verifier, const struct clrlens_instruction *at)
{
    struct opcode_facts facts = opcode_facts(at->opcode);
    int depth = il_node(at)->depth - facts.pops, pushes = facts.pushes;
    bool creates = at->opcode == CLRLENS_NEWOBJ;
    if (creates || at->opcode == CLRLENS_CALL || at->opcode == CLRLENS_CALLVIRT ||
        at->opcode == CLRLENS_CALLI) {
        const struct il_scope *scope = verifier->body->scope;
        struct method_signature callee =
            signature_of_method(scope->signature(scope, (uint32_t)at->operand));
        if (callee.parameters.failed)
            return "a call's token has no method's signature";
        depth -= (int)callee.count + (callee.has_this && !creates);
        pushes += signature_peek(callee.result) != ELEMENT_VOID;
    }
    if (depth < 0)
        return "the stack has too few values";
    if (at->opcode == CLRLENS_ENDFILTER && depth)
        return "endfilter finds too much on the stack";
    depth = at->opcode == CLRLENS_LEAVE ? 0 : depth + pushes;
    const char *fault = check_prefix(at);
    if (!fault)
        fault = facts.ends_flow ? check_exit(verifier, at) : follow(verifier, at, at->next, depth);
    if (!fault && facts.operand == OPERAND_BRANCH)
        fault = follow(verifier, at, at->target, depth);
    for (int64_t i = 0; !fault && facts.operand == OPERAND_SWITCH && i < at->operand; i++)
        fault = follow(verifier, at, at->targets[i], depth);
    return fault;
}

static const char *check_clause(struct verifier *verifier, const struct clrlens_clause *clause)
{
    const struct il_scope *scope = verifier->body->scope;
    if (!il_clause_is_complete(clause) || !in_try(clause, clause->try_first) ||
        !in_handler(clause, clause->handler_first) || in_try(clause, il_clause_entry(clause)) ||
        in_handler(clause, clause->try_first))
        return "a clause's ranges are empty or overlap";
    if (clause->kind == CLRLENS_CATCH && !scope->has_token(scope, clause->caught_type))
        return "a clause catches no type";
    if (!catches(clause) && clause->kind != CLRLENS_FINALLY && clause->kind != CLRLENS_FAULT)
        return "a clause is of no known kind";
    const char *fault = reach(verifier, clause->handler_first, catches(clause));
    return fault ? fault : reach(verifier, il_clause_entry(clause), catches(clause));
}

static bool fault_at(const struct clrlens_instruction *at, const char *fault, struct error *err)
{
    if (at->original_offset < 0)
        return error_set(err, "%s, at the new instruction number %u", fault, il_node(at)->position);
    return error_set(err, "%s, at IL_%04x", fault, (unsigned)at->original_offset);
}

static void verifier_release(struct verifier *verifier)
{
    arrfree(verifier->unvisited);
}

bool il_verify(struct il_body *body, struct error *err)
{
    AUTO(verifier_release)
    struct verifier verifier = {body, signature_of_method(body->signature), NULL};
    if (body->failure || verifier.signature.parameters.failed)
        return error_set(err, "%s", body->failure ? body->failure : "its signature is damaged");
    il_number(&body->graph);
    for (struct clrlens_instruction *at = body->graph.first; at; at = at->next) {
        il_node(at)->depth = UNREACHED;
        const char *fault = check_operand(&verifier, at);
        if (fault)
            return fault_at(at, fault, err);
    }
    /* The old limit stays the least: the compiler may look at code that is never reached. */
    const char *fault = reach(&verifier, body->graph.first, 0);
    for (const struct clrlens_clause *clause = body->graph.clauses; clause && !fault;
         clause = clause->next)
        fault = check_clause(&verifier, clause);
    if (fault)
        return error_set(err, "%s", fault);
    while (arrlenu(verifier.unvisited)) {
        const struct clrlens_instruction *at = arrpop(verifier.unvisited);
        fault = visit(&verifier, at);
        if (fault)
            return fault_at(at, fault, err);
    }
    return true;
}
