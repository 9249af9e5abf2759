/* Spells a POSIX extended expression so that PCRE2 gives it the same meaning. PCRE2's own converter
 * would lose \d, and take `a+?` for a lazy repetition. */
#pragma once
#include "base/error.h"

/* Each has a callout at every place where a match may start. */
enum pattern_use {
    PATTERN_BACKTRACKING,
    /* For an anchored DFA match. It skips to the match by itself, and repeats only groups: the DFA
     * keeps a state for each count of a repeated character, but only one for a repeated group. */
    PATTERN_ONE_PASS,
};

/* A growing text. NULL if the expression is malformed, or past the limits of docs/limits.md. */
char *pattern_translate(const char *text, enum pattern_use use, struct error *err);
