/* A traced method becomes:
 *
 *   frame = probe_enter(id), and a probe_value for each argument
 *   try {
 *       try { its own code, in which each ret stores the result and leaves }
 *       filter { probe_value(the exception); never catch }
 *   } fault { probe_unwind(frame) }
 *   probe_value for the result and each ref or out parameter; probe_return(frame); ret
 */
#include "tracing/weaver.h"

#include "base/alloc.h"
#include "host/runtime_async.h"
#include "tracing/await_code.h"
#include "tracing/parameters.h"
#include "tracing/probes.h"
#include "wire/wire.h"

static void emit_parameters(struct weaver *weaver, const struct parameter *parameters,
                            bool has_this, unsigned passing)
{
    for (unsigned i = 0; i < arrlenu(parameters); i++)
        if (parameters[i].passing & passing)
            emit_value(weaver, i | (passing == PASSES_OUT ? SLOT_AT_EXIT : 0), parameters[i].type,
                       (struct place){CLRLENS_LDARG, .index = i + has_this});
}

/* Protects all after `code->at`, and leaves that at the start of the way out. */
static void wrap(struct weaver *weaver, int64_t result)
{
    struct emitter *code = &weaver->code;
    struct clrlens_clause watch = {.kind = CLRLENS_FILTER};
    watch.try_first = emit(code, CLRLENS_NOP, 0);
    watch.try_last = code->at = code->body->last;
    watch.filter_first = emit(code, CLRLENS_NOP, 0);
    emit_exception(weaver);
    emit(code, CLRLENS_LDC_I4, 0);
    emit(code, CLRLENS_ENDFILTER, 0);
    watch.handler_first = emit(code, CLRLENS_POP, 0);
    watch.handler_last = emit(code, CLRLENS_RETHROW, 0);

    struct clrlens_clause unwind = {
        .kind = CLRLENS_FAULT, .try_first = watch.try_first, .try_last = watch.handler_last};
    unwind.handler_first = emit(code, CLRLENS_NOP, 0);
    emit_frame_probe(weaver, probe_unwind);
    unwind.handler_last = emit(code, CLRLENS_ENDFINALLY, 0);
    struct clrlens_instruction *way_out = emit(code, CLRLENS_NOP, 0);

    for (struct clrlens_instruction *at = watch.try_first; at != way_out; at = at->next) {
        if (at->opcode != CLRLENS_RET)
            continue;
        if (result != NO_LOCAL)
            code->engine->insert_before(code->body, at, CLRLENS_STLOC, result);
        at->opcode = CLRLENS_LEAVE;
        at->target = way_out;
    }
    code->engine->add_clause(code->body, &watch);
    code->engine->add_clause(code->body, &unwind);
}

/* With --request most calls have no frame, and those jump over their other probes. */
static struct clrlens_instruction *begin_framed(struct weaver *weaver)
{
    if (!weaver->weaving->follows_requests)
        return NULL;
    emit(&weaver->code, CLRLENS_LDLOC, weaver->frame);
    return emit(&weaver->code, CLRLENS_BRFALSE, 0);
}

static void end_framed(struct weaver *weaver, struct clrlens_instruction *jump)
{
    if (jump)
        jump->target = emit(&weaver->code, CLRLENS_NOP, 0);
}

static void emit_entry(struct weaver *weaver, const struct parameter *parameters, bool has_this)
{
    emit_method_id(weaver);
    emit_probe(&weaver->code, probe_enter, BLOB(0, 1, ELEMENT_I8, ELEMENT_I8));
    emit(&weaver->code, CLRLENS_STLOC, weaver->frame);
    struct clrlens_instruction *jump = begin_framed(weaver);
    emit_parameters(weaver, parameters, has_this, PASSES_IN);
    if (parameters && weaver->weaving->is_kickoff)
        emit_frame_probe(weaver, probe_has_arguments);
    end_framed(weaver, jump);
}

const char *weave(const struct clrlens_engine *engine, const struct clrlens_method *method,
                  struct clrlens_body *body, const struct weaving *weaving)
{
    for (const struct clrlens_instruction *at = body->first; at; at = at->next)
        if (at->opcode == CLRLENS_TAIL || at->opcode == CLRLENS_JMP)
            return "it ends in a tail call, and tracing would make its stack grow";
    struct weaver weaver = {
        {engine, method->module, .body = body}, weaving, .typed_reference = NO_LOCAL};
    struct emitter *code = &weaver.code;
    weaver.frame = emitter_local(code, BLOB(ELEMENT_I8));
    weaver.exception = emitter_local(code, BLOB(ELEMENT_OBJECT));
    struct method_signature signature =
        signature_of_method(cursor_over(method->signature, method->signature_size));
    bool is_runtime_async = runtime_async_result(method->module, method->token, &signature.result);
    struct metadata metadata = module_metadata(method->module);
    AUTO(array_release)
    struct parameter *parameters =
        weaving->has_values ? parameters_read(&metadata, token_row(method->token)) : NULL;

    if (!weaving->machine)
        emit_entry(&weaver, parameters, signature.has_this);
    else if (!weave_move_next(&weaver))
        return "its state machine is of an unknown kind";

    bool is_void = signature_peek(signature.result) == ELEMENT_VOID;
    int64_t result = is_void ? NO_LOCAL : emitter_local_like(code, signature.result);
    wrap(&weaver, result);
    struct clrlens_instruction *jump = begin_framed(&weaver);
    emit_parameters(&weaver, parameters, signature.has_this, PASSES_OUT);
    if (!is_void && weaving->has_values && !weaving->is_kickoff)
        emit_value(&weaver, SLOT_RESULT, signature.result,
                   (struct place){CLRLENS_LDLOC, .index = result});
    if (is_runtime_async)
        emit_completion(&weaver, false);
    emit_frame_probe(&weaver, probe_return);
    end_framed(&weaver, jump);
    if (!is_void)
        emit(code, CLRLENS_LDLOC, result);
    emit(code, CLRLENS_RET, 0);
    if (is_runtime_async)
        weave_runtime_awaits(&weaver);
    return code->lacks_method ? REASON_TRIMMED : NULL;
}
