/* A method's IL as a graph: decoded, edited, checked and encoded again. */
#pragma once
#include "base/cursor.h"
#include "base/error.h"
#include "clrlens_plugin.h"

/* The runtime's COR_IL_MAP. */
struct il_map_entry {
    uint32_t original, current;
    int32_t is_accurate;
};

/* Growing arrays. `bytes` is a header, code and clauses (ECMA-335 II.25.4). */
struct il_code {
    uint8_t *bytes;
    struct il_map_entry *map; /* ascending by `current`; NULL while the code is the method's own */
};

void il_code_release(struct il_code *code);

/* The size of a body that comes without one, by what its headers say. */
size_t il_size_of(const uint8_t *body);

/* The instructions of a body, without its header and clauses. */
struct cursor il_instructions(struct cursor body);

/* The token of the signature of a body's locals, or 0. */
uint32_t il_locals_token(struct cursor body);

/* Reads on to the next call or newobj, and gives its token; 0 at the end, or in damaged code. */
uint32_t il_next_callee(struct cursor *instructions);

/* The module in which a body's tokens have their meaning. */
struct il_scope {
    /* Of a method, a member reference, an instantiation's method or a stand-alone signature; failed
     * if there is none. */
    struct cursor (*signature)(const struct il_scope *self, uint32_t token);
    bool (*has_token)(const struct il_scope *self, uint32_t token);
    uint32_t (*define_signature)(const struct il_scope *self, const uint8_t *bytes, uint32_t size);
};

struct il_node {
    struct clrlens_instruction instruction;
    uint32_t position; /* set by il_number */
    uint32_t offset;
    int32_t depth;
};

static inline struct il_node *il_node(const struct clrlens_instruction *instruction)
{
    return (struct il_node *)instruction;
}

struct il_body {
    struct clrlens_body graph;
    const struct il_scope *scope;
    struct cursor signature; /* the method's */
    bool returns_no_value; /* whatever the signature says; set it between decoding and verifying */
    uint32_t locals_token; /* 0 once a local is added */
    uint32_t local_count;
    uint8_t *local_types;
    bool zeroes_locals;
    uint32_t max_stack;
    const char *failure; /* of an edit */
    void **blocks;
};

/* `body` needs il_release whatever the result. */
bool il_decode(struct il_body *body, const struct il_scope *scope, struct cursor signature,
               const struct il_code *code, struct error *err);
void il_release(struct il_body *body);

/* Checks the structure, the tokens and the stack's depth, but not types. Sets `max_stack`. */
bool il_verify(struct il_body *body, struct error *err);

/* Of a verified body, into a zeroed `code`. */
bool il_encode(struct il_body *body, struct il_code *code, struct error *err);

/* As clrlens_engine describes them. */
struct clrlens_instruction *il_insert_before(struct clrlens_body *graph,
                                             struct clrlens_instruction *at,
                                             enum clrlens_opcode opcode, int64_t operand);
struct clrlens_instruction *il_insert_after(struct clrlens_body *graph,
                                            struct clrlens_instruction *at,
                                            enum clrlens_opcode opcode, int64_t operand);
uint32_t il_add_local(struct clrlens_body *graph, const uint8_t *type, uint32_t size);
void il_add_clause(struct clrlens_body *graph, const struct clrlens_clause *clause);

/* Zeroed, and freed with the body. */
void *il_allocate(struct il_body *body, size_t size);

/* Gives the instructions their positions, from 1. */
void il_number(struct clrlens_body *graph);

static inline bool il_within(const struct clrlens_instruction *instruction,
                             const struct clrlens_instruction *first,
                             const struct clrlens_instruction *last)
{
    uint32_t position = il_node(instruction)->position;
    return position >= il_node(first)->position && position <= il_node(last)->position;
}

/* Whether a clause has all the instructions that its kind needs. */
bool il_clause_is_complete(const struct clrlens_clause *clause);

/* The first instruction of the filter or, without one, of the handler. */
static inline struct clrlens_instruction *il_clause_entry(const struct clrlens_clause *clause)
{
    return clause->kind == CLRLENS_FILTER ? clause->filter_first : clause->handler_first;
}

enum {
    IL_TINY = 2,
    IL_FAT = 3,
    IL_MORE_SECTIONS = 8,
    IL_ZERO_LOCALS = 0x10,
    IL_FAT_HEADER_SIZE = 12,
    IL_SECTION_CLAUSES = 1,
    IL_SECTION_FAT = 0x40,
    IL_SECTION_MORE = 0x80,
    IL_FAT_CLAUSE_SIZE = 24,
    IL_SMALL_CLAUSE_SIZE = 12,
    IL_MOST_LOCALS = 0xfffe,
};
