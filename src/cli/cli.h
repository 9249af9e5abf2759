/* What the commands share. */
#pragma once
#include <getopt.h>

#include "base/error.h"

enum exit_status { EXIT_DONE, EXIT_FAILED, EXIT_USAGE };

struct command {
    const char *name;
    const char *purpose; /* one line of `clrlens --help` */
    const char *help;    /* all of `clrlens NAME --help` */
    /* argv[0] is the command's name. Sets `err` unless it returns EXIT_DONE. */
    enum exit_status (*run)(int argc, char **argv, struct error *err);
};

enum exit_status usage_error(struct error *err, const char *format, ...) PRINTF(2, 3);

enum { OPTION_END = -1, OPTION_WORD = 1, OPTION_BAD = '?' };

/* The `val` of the next option, with its value in `optarg`; OPTION_WORD for an argument that is no
 * option; OPTION_BAD with `err` set; OPTION_END at the end or after "--", where `optind` is left.
 * An option whose `val` is a letter has that short form. It takes --show-secrets itself, which
 * every command has. */
int option_next(int argc, char **argv, const struct option *options, struct error *err);

/* Keeps the OPTION_WORD just read as a command's only plain argument. */
bool option_only_word(const char **word, struct error *err);

/* One line on stderr, safe for a terminal, and with its secrets masked. */
void cli_warn(const char *format, ...) PRINTF(1, 2);
