/* A traced method becomes:
 *
 *   frame = probe_enter(id), and a probe_value for each argument
 *   try {
 *       try { its own code, in which each ret stores the result and leaves }
 *       filter { probe_value(the exception); never catch }
 *   } fault { probe_unwind(frame) }
 *   probe_value for the result and each ref or out parameter; probe_return(frame); ret
 *
 * Addresses go to probes as managed pointers, which the GC follows up to the call. mkrefany yields
 * a value's exact type, in shared generic code too, without calling any managed code. */
#include "tracing/weaver.h"

#include "base/alloc.h"
#include "base/text.h"
#include "metadata/signature.h"
#include "tracing/parameters.h"
#include "tracing/probes.h"
#include "wire/wire.h"

enum { NO_LOCAL = -1, LONGEST_NAME = 2048 };

#define BYTES(...) (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__})

struct weaver {
    const struct clrlens_engine *engine;
    const struct clrlens_module *module;
    struct clrlens_body *body;
    struct clrlens_instruction *at;            /* the next instruction goes after this one */
    int64_t frame, typed_reference, exception; /* locals */
};

/* Where a value is: in an argument or a local. */
struct place {
    enum clrlens_opcode load;
    int64_t index;
};

static struct clrlens_instruction *emit(struct weaver *weaver, enum clrlens_opcode opcode,
                                        int64_t operand)
{
    return weaver->at = weaver->engine->insert_after(weaver->body, weaver->at, opcode, operand);
}

/* What is emitted next runs whenever `at` would. */
static void move_before(struct weaver *weaver, struct clrlens_instruction *at)
{
    weaver->at = weaver->engine->insert_before(weaver->body, at, CLRLENS_NOP, 0);
}

static int64_t add_local(struct weaver *weaver, const uint8_t *type, size_t size)
{
    return weaver->engine->add_local(weaver->body, type, (uint32_t)size);
}

static void call_probe(struct weaver *weaver, const void *probe, const uint8_t *signature,
                       size_t size)
{
    emit(weaver, CLRLENS_LDC_I8, (int64_t)probe);
    emit(weaver, CLRLENS_CONV_I, 0);
    emit(weaver, CLRLENS_CALLI,
         weaver->engine->signature_token(weaver->module, signature, (uint32_t)size));
}

static void end_frame(struct weaver *weaver, void (*probe)(uint64_t frame))
{
    emit(weaver, CLRLENS_LDLOC, weaver->frame);
    call_probe(weaver, probe, BYTES(0, 1, ELEMENT_VOID, ELEMENT_I8));
}

static bool is_named(const struct weaver *weaver, uint32_t token, char name[LONGEST_NAME])
{
    return weaver->engine->token_name(weaver->module, token, name, LONGEST_NAME);
}

/* If `type` is a span, replaces it with the type of its items. */
static bool take_span(const struct weaver *weaver, struct cursor *type)
{
    struct cursor in = *type;
    char name[LONGEST_NAME];
    bool is_generic = signature_element(&in) == ELEMENT_INSTANCE;
    if (!is_generic || signature_element(&in) != ELEMENT_VALUE_TYPE ||
        !is_named(weaver, signature_token(&in), name) ||
        (strcmp(name, "System.Span`1") != 0 && strcmp(name, "System.ReadOnlySpan`1") != 0))
        return false;
    metadata_compressed(&in);
    *type = signature_take_type(&in);
    return true;
}

static uint32_t token_of_type(const struct weaver *weaver, struct cursor type)
{
    struct cursor in = type;
    uint8_t element = signature_element(&in);
    if (element == ELEMENT_VALUE_TYPE || element == ELEMENT_CLASS)
        return signature_token(&in);
    size_t start = in.offset - 1;
    return weaver->engine->type_spec_token(weaver->module, type.data + start,
                                           (uint32_t)(type.size - start));
}

static void record_value(struct weaver *weaver, unsigned slot, struct cursor type,
                         struct place place)
{
    struct value_site site = {(uint16_t)slot, .is_by_ref = signature_peek(type) == ELEMENT_BY_REF};
    if (site.is_by_ref) {
        signature_element(&type);
        type = signature_take_type(&type);
    }
    uint8_t element = signature_peek(type);
    if (element_size(element))
        site.shape = element;
    else if (signature_is_reference(type))
        site.shape = SHAPE_REFERENCE;
    else if (element == ELEMENT_TYPED_REFERENCE)
        site.shape = SHAPE_OPAQUE;
    else
        site.shape = take_span(weaver, &type) ? SHAPE_SPAN : SHAPE_TYPED;
    bool is_typed = site.shape == SHAPE_TYPED || site.shape == SHAPE_SPAN;
    if (is_typed)
        site.size = 0;
    else
        site.size = site.shape == element ? element_size(element) : sizeof(void *);
    uint32_t token = is_typed ? token_of_type(weaver, type) : 0;
    int64_t how;
    memcpy(&how, &site, sizeof how);

    emit(weaver, CLRLENS_LDLOC, weaver->frame);
    emit(weaver, CLRLENS_LDC_I8, how);
    if (is_typed) {
        emit(weaver, CLRLENS_SIZEOF, token);
        emit(weaver, CLRLENS_CONV_U8, 0);
        emit(weaver, CLRLENS_LDC_I4, offsetof(struct value_site, size) * 8);
        emit(weaver, CLRLENS_SHL, 0);
        emit(weaver, CLRLENS_OR, 0);
    }
    emit(weaver, place.load + !site.is_by_ref, place.index); /* ldarga follows ldarg */
    if (is_typed) {
        if (weaver->typed_reference == NO_LOCAL)
            weaver->typed_reference = add_local(weaver, BYTES(ELEMENT_TYPED_REFERENCE));
        emit(weaver, CLRLENS_MKREFANY, token);
        emit(weaver, CLRLENS_STLOC, weaver->typed_reference);
        emit(weaver, CLRLENS_LDLOCA, weaver->typed_reference);
    }
    call_probe(weaver, probe_value,
               BYTES(0, 3, ELEMENT_VOID, ELEMENT_I8, ELEMENT_I8, ELEMENT_BY_REF, ELEMENT_U1));
}

/* Takes it off the stack. */
static void record_exception(struct weaver *weaver)
{
    emit(weaver, CLRLENS_STLOC, weaver->exception);
    record_value(weaver, SLOT_EXCEPTION, cursor_over(BYTES(ELEMENT_OBJECT)),
                 (struct place){CLRLENS_LDLOC, weaver->exception});
}

static void record_parameters(struct weaver *weaver, const struct parameter *parameters,
                              bool has_this, unsigned passing)
{
    for (unsigned i = 0; i < arrlenu(parameters); i++)
        if (parameters[i].passing & passing)
            record_value(weaver, i | (passing == PASSES_OUT ? SLOT_AT_EXIT : 0), parameters[i].type,
                         (struct place){CLRLENS_LDARG, i + has_this});
}

/* Leaves a local with the key of the state machine's task, or 0 while it has none. */
static void compute_key(struct weaver *weaver, const struct state_machine *machine,
                        uint32_t builder, int64_t key)
{
    const struct clrlens_engine *engine = weaver->engine;
    const struct clrlens_module *module = weaver->module;
    uint32_t getter =
        machine->key == KEY_TASK_ID
            ? engine->member_token(module,
                                   engine->type_token(module, NULL, "System.Threading.Tasks.Task"),
                                   "get_Id", BYTES(CONVENTION_HAS_THIS, 0, ELEMENT_I4))
            : engine->member_token(
                  module,
                  engine->type_token(module, NULL,
                                     "System.Runtime.CompilerServices.RuntimeHelpers"),
                  "GetHashCode", BYTES(0, 1, ELEMENT_I4, ELEMENT_OBJECT));
    int64_t task = add_local(weaver, BYTES(ELEMENT_OBJECT));
    emit(weaver, CLRLENS_LDC_I8, 0);
    emit(weaver, CLRLENS_STLOC, key);
    emit(weaver, CLRLENS_LDARG, 0);
    emit(weaver, CLRLENS_LDFLDA, builder);
    emit(weaver, CLRLENS_LDC_I4, machine->task_offset);
    emit(weaver, CLRLENS_ADD, 0);
    emit(weaver, CLRLENS_LDIND_REF, 0);
    emit(weaver, CLRLENS_STLOC, task);
    emit(weaver, CLRLENS_LDLOC, task);
    struct clrlens_instruction *skip = emit(weaver, CLRLENS_BRFALSE, 0);
    if (machine->key == KEY_HASH_CODE) {
        emit(weaver, CLRLENS_LDLOCA, task);
        call_probe(weaver, probe_number, BYTES(0, 1, ELEMENT_VOID, ELEMENT_BY_REF, ELEMENT_OBJECT));
    }
    emit(weaver, CLRLENS_LDLOC, task);
    emit(weaver, CLRLENS_CALL, getter);
    emit(weaver, CLRLENS_CONV_U8, 0);
    if (machine->key == KEY_HASH_CODE) {
        emit(weaver, CLRLENS_LDC_I8, KEY_IS_POOLED);
        emit(weaver, CLRLENS_OR, 0);
    }
    emit(weaver, CLRLENS_STLOC, key);
    skip->target = emit(weaver, CLRLENS_NOP, 0);
}

static void record_completion(struct weaver *weaver, const struct weaving *weaving, bool threw)
{
    struct cursor result = weaving->machine->result;
    if (threw) {
        emit(weaver, CLRLENS_DUP, 0);
        record_exception(weaver);
    } else if (result.size && weaving->has_values) {
        int64_t local = add_local(weaver, result.data, result.size);
        emit(weaver, CLRLENS_DUP, 0);
        emit(weaver, CLRLENS_STLOC, local);
        record_value(weaver, SLOT_RESULT, result, (struct place){CLRLENS_LDLOC, local});
    }
    emit(weaver, CLRLENS_LDLOC, weaver->frame);
    emit(weaver, CLRLENS_LDC_I8, threw);
    call_probe(weaver, probe_complete, BYTES(0, 2, ELEMENT_VOID, ELEMENT_I8, ELEMENT_I8));
}

/* A generic state machine names its own fields through references. */
static uint32_t builder_token(const struct weaver *weaver, const struct state_machine *machine)
{
    char name[LONGEST_NAME];
    for (const struct clrlens_instruction *at = weaver->body->first; at; at = at->next)
        if (at->opcode == CLRLENS_LDFLDA &&
            (at->operand == machine->builder ||
             (token_table((uint32_t)at->operand) == TABLE_MEMBER_REF &&
              is_named(weaver, (uint32_t)at->operand, name) &&
              text_ends_with(name, "::" BUILDER_FIELD))))
            return (uint32_t)at->operand;
    return 0;
}

/* The name of the builder's method that an instruction calls, or "". */
static const char *builder_method(const struct weaver *weaver, const struct clrlens_instruction *at,
                                  char name[LONGEST_NAME])
{
    bool is_builders = at->opcode == CLRLENS_CALL &&
                       is_named(weaver, (uint32_t)at->operand, name) &&
                       text_starts_with(name, "System.Runtime.CompilerServices.") &&
                       strstr(name, "MethodBuilder") && strchr(name, ':');
    return is_builders ? strrchr(name, ':') + 1 : "";
}

static void weave_resumption(struct weaver *weaver, const struct weaving *weaving, uint32_t builder)
{
    int64_t key = add_local(weaver, BYTES(ELEMENT_I8));
    for (struct clrlens_instruction *at = weaver->body->first, *next; at; at = next) {
        next = at->next;
        char name[LONGEST_NAME];
        const char *called = builder_method(weaver, at, name);
        if (text_starts_with(called, "Await")) {
            weaver->at = at;
            compute_key(weaver, weaving->machine, builder, key);
            emit(weaver, CLRLENS_LDLOC, weaver->frame);
            emit(weaver, CLRLENS_LDLOC, key);
            call_probe(weaver, probe_bind, BYTES(0, 2, ELEMENT_VOID, ELEMENT_I8, ELEMENT_I8));
        } else if (strcmp(called, "SetResult") == 0 || strcmp(called, "SetException") == 0) {
            move_before(weaver, at);
            record_completion(weaver, weaving, strcmp(called, "SetException") == 0);
        }
    }
    weaver->at = NULL;
    compute_key(weaver, weaving->machine, builder, key);
    emit(weaver, CLRLENS_LDC_I8, (int64_t)weaving->id);
    emit(weaver, CLRLENS_LDLOC, key);
    call_probe(weaver, probe_resume, BYTES(0, 2, ELEMENT_I8, ELEMENT_I8, ELEMENT_I8));
}

/* Protects all after `weaver->at`, and leaves that at the start of the way out. */
static void wrap(struct weaver *weaver, int64_t result)
{
    struct clrlens_clause watch = {.kind = CLRLENS_FILTER};
    watch.try_first = emit(weaver, CLRLENS_NOP, 0);
    watch.try_last = weaver->at = weaver->body->last;
    watch.filter_first = emit(weaver, CLRLENS_NOP, 0);
    record_exception(weaver);
    emit(weaver, CLRLENS_LDC_I4, 0);
    emit(weaver, CLRLENS_ENDFILTER, 0);
    watch.handler_first = emit(weaver, CLRLENS_POP, 0);
    watch.handler_last = emit(weaver, CLRLENS_RETHROW, 0);

    struct clrlens_clause unwind = {
        .kind = CLRLENS_FAULT, .try_first = watch.try_first, .try_last = watch.handler_last};
    unwind.handler_first = emit(weaver, CLRLENS_NOP, 0);
    end_frame(weaver, probe_unwind);
    unwind.handler_last = emit(weaver, CLRLENS_ENDFINALLY, 0);
    struct clrlens_instruction *way_out = emit(weaver, CLRLENS_NOP, 0);

    for (struct clrlens_instruction *at = watch.try_first; at != way_out; at = at->next) {
        if (at->opcode != CLRLENS_RET)
            continue;
        if (result != NO_LOCAL)
            weaver->engine->insert_before(weaver->body, at, CLRLENS_STLOC, result);
        at->opcode = CLRLENS_LEAVE;
        at->target = way_out;
    }
    weaver->engine->add_clause(weaver->body, &watch);
    weaver->engine->add_clause(weaver->body, &unwind);
}

const char *weave(const struct clrlens_engine *engine, const struct clrlens_method *method,
                  struct clrlens_body *body, const struct weaving *weaving)
{
    for (const struct clrlens_instruction *at = body->first; at; at = at->next)
        if (at->opcode == CLRLENS_TAIL || at->opcode == CLRLENS_JMP)
            return "it ends in a tail call, and tracing would make its stack grow";
    struct weaver weaver = {engine, method->module, body, .typed_reference = NO_LOCAL};
    weaver.frame = add_local(&weaver, BYTES(ELEMENT_I8));
    weaver.exception = add_local(&weaver, BYTES(ELEMENT_OBJECT));
    struct method_signature signature =
        signature_of_method(cursor_over(method->signature, method->signature_size));
    struct metadata metadata = module_metadata(method->module);
    AUTO(array_release)
    struct parameter *parameters =
        weaving->has_values ? parameters_read(&metadata, token_row(method->token)) : NULL;

    if (weaving->machine) {
        uint32_t builder = builder_token(&weaver, weaving->machine);
        if (!builder)
            return "its state machine is not of the C# compiler's making";
        weave_resumption(&weaver, weaving, builder);
    } else {
        emit(&weaver, CLRLENS_LDC_I8, (int64_t)weaving->id);
        call_probe(&weaver, probe_enter, BYTES(0, 1, ELEMENT_I8, ELEMENT_I8));
    }
    emit(&weaver, CLRLENS_STLOC, weaver.frame);
    record_parameters(&weaver, parameters, signature.has_this, PASSES_IN);

    int64_t result = signature_peek(signature.result) == ELEMENT_VOID
                         ? NO_LOCAL
                         : add_local(&weaver, signature.result.data, signature.result.size);
    wrap(&weaver, result);
    record_parameters(&weaver, parameters, signature.has_this, PASSES_OUT);
    if (result != NO_LOCAL && weaving->has_values && !weaving->is_kickoff)
        record_value(&weaver, SLOT_RESULT, signature.result, (struct place){CLRLENS_LDLOC, result});
    end_frame(&weaver, probe_return);
    if (result != NO_LOCAL)
        emit(&weaver, CLRLENS_LDLOC, result);
    emit(&weaver, CLRLENS_RET, 0);
    return NULL;
}
