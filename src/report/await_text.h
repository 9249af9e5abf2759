/* Requests in flight and pending awaits, as lines for `stacks` and `top`. */
#pragma once
#include "capture/awaits.h"
#include "capture/tables.h"

enum line_weight { LINE_HEADING, LINE_OWN, LINE_PLAIN, LINE_FAINT };

/* Not escaped. */
struct await_line {
    char *text; /* a growing text; NULL for an empty line */
    enum line_weight weight;
};

enum await_detail {
    AWAITS_BESIDE_FINDING, /* no chains, since a finding shows the one that matters */
    AWAITS_BRIEF,          /* the few that matter most, and a count of the rest */
    AWAITS_EVERY_CHAIN,
    AWAITS_EVERY_FRAME,
};

/* A growing array; NULL if there is nothing worth saying. */
struct await_line *await_lines(const struct awaits *awaits, const struct tables *tables,
                               enum await_detail detail);
void await_lines_release(struct await_line **lines);
