#include "capture/call.h"

enum { OUTCOME_MASK = 3, IS_ASYNC = 4, IS_PARTIAL = 8, IS_RECURSIVE = 16, FOLLOWS_GAP = 32 };

struct call_record call_to_record(const struct call *call)
{
    return (struct call_record){
        .time_ns = call->time_ns,
        .duration_ns = call->duration_ns,
        .self_ns = call->self_ns,
        .id = call->id,
        .parent_distance = call->parent ? call->id - call->parent : 0,
        .pid = call->pid,
        .tid = call->tid,
        .depth = call->depth,
        .method = call->method,
        .flags = call->outcome | call->is_async * IS_ASYNC | call->is_partial * IS_PARTIAL |
                 call->is_recursive * IS_RECURSIVE | call->follows_gap * FOLLOWS_GAP,
        .values = {call->json.args, call->json.out, call->json.result, call->json.exception},
    };
}

struct call call_without_values(const struct call_record *record)
{
    unsigned outcome = record->flags & OUTCOME_MASK;
    if (outcome > CALL_THREW)
        outcome = CALL_UNFINISHED;
    bool has_parent = record->parent_distance && record->parent_distance < record->id;
    return (struct call){
        .id = record->id,
        .parent = has_parent ? record->id - record->parent_distance : 0,
        .time_ns = record->time_ns,
        .duration_ns = record->duration_ns,
        .self_ns = record->self_ns,
        .pid = record->pid,
        .tid = record->tid,
        .depth = record->depth,
        .method = record->method,
        .outcome = outcome,
        .is_async = record->flags & IS_ASYNC,
        .is_partial = record->flags & IS_PARTIAL,
        .is_recursive = record->flags & IS_RECURSIVE,
        .follows_gap = record->flags & FOLLOWS_GAP,
    };
}
