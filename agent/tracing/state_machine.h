/* The type that a compiler makes of an async method, or of F#'s `task { }`. */
#pragma once
#include "host/modules.h"

/* What tells one call of it from another, from its first suspension on. */
enum async_key { KEY_TASK_ID, KEY_HASH_CODE };

enum language { CSHARP, VISUAL_BASIC, FSHARP };

/* F# keeps the builder inside a struct of this type. */
#define FSHARP_DATA "Microsoft.FSharp.Control.TaskStateMachineData"

struct state_machine {
    enum language language;
    uint32_t type, builder; /* rows: its own, and of its field that holds the builder */
    unsigned task_offset;   /* of the builder's reference to its task */
    enum async_key key;
    struct cursor result; /* the type of the task's result; empty if it has none */
};

/* `method` is the token of any of its methods. False for an iterator, and for a builder other than
 * the framework's. */
bool state_machine_read(const struct clrlens_module *module, uint32_t method,
                        struct state_machine *machine);

/* The row of the field that holds its copy of a parameter, which is a row of Param; or 0. */
uint32_t state_machine_find_argument(struct metadata *metadata, const struct state_machine *machine,
                                     uint32_t parameter);

/* The names of C#'s machines say which method starts them. Those of other languages are found
 * through the method that has them in its locals. */
bool state_machine_is_foreign(const struct clrlens_method *method);

/* A growing array of the MoveNext tokens of the foreign machines in a method's locals. */
uint32_t *state_machines_in(const struct clrlens_method *method);

/* Whether such a method ends by starting a machine, or by returning its task. */
bool state_machine_ends_method(const struct clrlens_method *method);
