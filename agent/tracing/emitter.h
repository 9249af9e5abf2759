/* Adds instructions to a method's IL, one after another, through the plug-in API. */
#pragma once
#include "host/modules.h"
#include "metadata/signature.h"

enum { LONGEST_NAME = 2048 };

struct emitter {
    const struct clrlens_engine *engine;
    const struct clrlens_module *module;
    struct clrlens_body *body;
    struct clrlens_instruction *at; /* the next instruction goes after this one, or first */
};

/* The bytes of a signature. A part that is too large for a byte is a type's token. */
struct blob {
    const uint32_t *parts;
    size_t count;
};

#define BLOB(...)                                                                                  \
    ((struct blob){(const uint32_t[]){__VA_ARGS__}, sizeof((const uint32_t[]){__VA_ARGS__}) / 4})

struct clrlens_instruction *emit(struct emitter *code, enum clrlens_opcode opcode, int64_t operand);

/* What is emitted next runs whenever `at` would. */
void emit_before(struct emitter *code, struct clrlens_instruction *at);

void emit_probe(struct emitter *code, const void *probe, struct blob signature);

/* `opcode` is call, callvirt or newobj. */
void emit_call(struct emitter *code, enum clrlens_opcode opcode, uint32_t type, const char *name,
               struct blob signature);

int64_t emitter_local(const struct emitter *code, struct blob type);
int64_t emitter_local_like(const struct emitter *code, struct cursor type);

/* These give tokens. */
uint32_t emitter_core_type(const struct emitter *code, const char *name);
uint32_t emitter_instance(const struct emitter *code, struct blob type);

/* For a method of `type`, which may be generic. Both are rows. */
uint32_t emitter_own_field(const struct emitter *code, uint32_t type, uint32_t field);

bool emitter_name(const struct emitter *code, uint32_t token, char name[LONGEST_NAME]);
