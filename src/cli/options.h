/* Each command has one table of options. Parsing, --help, the man page and the shell completions
 * all come from it. */
#pragma once
#include <jansson.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>

#include "base/error.h"

/* One value from the command line, on its way into a command's request. */
struct argument {
    const char *option; /* the long name, without dashes */
    const char *text;
    void *field;
};

typedef bool argument_parser(const struct argument *argument, struct error *err);

/* A table ends with a row of zeros. */
struct option_spec {
    const char *name;  /* OPERAND for the row that takes the words that are no options */
    const char *value; /* what --help shows as its value; NULL for a flag */
    size_t offset;     /* of its field in the request */
    /* With NULL, a flag sets a bool and a value is stored as a text. */
    argument_parser *parse;
    const char *help;    /* it may have several lines */
    char letter;         /* its short form, or 0 */
    const char *choices; /* the values that a shell offers, divided by '|' */
};

#define OPERAND ""

/* Fills `request` from a command's arguments, of which the first is its name. `*rest` is set to the
 * words after "--", or to NULL if there are none; if `rest` is NULL, they are operands. Every
 * command also takes --show-secrets, and one whose operand is a TARGET takes -p and -n for it. */
bool options_parse(const struct option_spec *own, int argc, char **argv, void *request,
                   char ***rest, struct error *err);

/* Prints an empty line and then the options, if there are any. */
void options_print(const struct option_spec *own, FILE *out);

/* A new array with the `spellings` and `choices` of each option. */
json_t *options_describe(const struct option_spec *own);

/* Into a text: a command's only operand. */
argument_parser parse_only_operand;

/* Onto a growing array of texts. */
argument_parser parse_repeated_text;

/* Into a uint64_t: any duration; one of 1 ms or more; a count from 1 up; a size of 1 KB or more, or
 * "none" for NO_DISK_LIMIT. */
argument_parser parse_duration, parse_time_limit, parse_count, parse_max_disk;

bool parse_duration_from(uint64_t least_ns, const struct argument *argument, struct error *err);
