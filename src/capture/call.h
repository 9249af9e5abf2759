/* Traced calls, as views and files get them. */
#pragma once
#include "capture/record.h"
#include "capture/tables.h"

enum call_outcome { CALL_UNFINISHED, CALL_RETURNED, CALL_THREW };

/* Each is NULL if there is none. They come in two styles:
 *              JSON                                  text
 *   args       {"item":"tea","count":3}              item: "tea", count: 3
 *   out        {"total":9}                           total: 9
 *   result     900                                   900
 *   exception  {"type":"System.X","message":"no"}    System.X: no
 * `out` has what the ref and out parameters held at the end. Both styles are valid UTF-8, but text
 * has yet to be escaped for a terminal. */
struct call_values {
    const char *args, *out, *result, *exception;
};

struct call {
    uint64_t id;                   /* from 1, unique within a run, rising in the order of `begin` */
    uint64_t parent;               /* 0 for a root. An async parent may end before its child does */
    uint64_t time_ns, duration_ns; /* from the run's start */
    uint64_t self_ns;              /* the duration, less that of the callees */
    uint32_t pid, tid;             /* the thread on which it began */
    uint32_t depth;                /* 0 for a root */
    uint32_t method;               /* a frame of the shared tables */
    enum call_outcome outcome;
    bool is_async;
    bool is_partial; /* an async call whose start was not seen: its time and duration fall short */
    bool is_recursive; /* it began inside another call of its method */
    bool follows_gap;  /* calls between its parent and it were dropped */
    struct call_values json, text;
};

/* The record has the values in their JSON style. */
struct call_record call_to_record(const struct call *call);
struct call call_without_values(const struct call_record *record);

/* The texts of a call are valid only during the callback. A parent begins before its children.
 * Each call that begins also ends: as CALL_UNFINISHED, the innermost first, if the run or the
 * process ends before it. An unfinished call has an `exception` if one was passing through it. */
struct call_sink {
    bool wants_json, wants_text;
    /* May be NULL. Has no duration, outcome or values but `args`. */
    void (*begin)(struct call_sink *self, const struct call *call);
    void (*end)(struct call_sink *self, const struct call *call);
};
