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
    bool lacks_method;              /* emit_core_call has not found one, so the edits must go */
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

/* For a method of the core library, which trimming may have removed. Both names are literals, and
 * no overload may have as many parameters. `instance` is the token of a generic type, or 0. */
void emit_core_call(struct emitter *code, enum clrlens_opcode opcode, const char *type,
                    uint32_t instance, const char *name, struct blob signature);

/* Only the check. */
void emitter_require(struct emitter *code, const char *type, const char *name,
                     uint32_t parameter_count);

/* Replaces the object on the stack with the runtime's own hash code of it. */
void emit_hash_code(struct emitter *code);

int64_t emitter_local(const struct emitter *code, struct blob type);
int64_t emitter_local_like(const struct emitter *code, struct cursor type);

/* These give tokens. */
uint32_t emitter_core_type(const struct emitter *code, const char *name);
uint32_t emitter_type(const struct emitter *code, struct cursor type);
uint32_t emitter_instance(const struct emitter *code, struct blob type);

/* For a method of `type`, which may be generic. Both are rows. */
uint32_t emitter_own_field(const struct emitter *code, uint32_t type, uint32_t field);

bool emitter_name(const struct emitter *code, uint32_t token, char name[LONGEST_NAME]);
