#include "cli/cli.h"

#include <limits.h>
#include <stdarg.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "secrets/secrets.h"

enum exit_status usage_error(struct error *err, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(err->message, sizeof err->message, format, arguments);
    va_end(arguments);
    return EXIT_USAGE;
}

int option_next(int argc, char **argv, const struct option *options, struct error *err)
{
    for (; optind < argc && strcmp(argv[optind], "--show-secrets") == 0; optind++)
        secrets_show();
    AUTO(array_release) char *letters = NULL;
    text_append(&letters, "-:");
    for (const struct option *option = options; option->name; option++)
        if (option->val <= CHAR_MAX)
            text_append(&letters, "%c%s", option->val, option->has_arg ? ":" : "");
    const char *typed = argv[optind];
    int index = -1, found = getopt_long(argc, argv, letters, options, &index);
    /* An abbreviation would stop working when a release adds an option that begins alike. */
    if (index >= 0 && strcspn(typed + 2, "=") != strlen(options[index].name))
        found = '?';
    if (found != ':' && found != '?')
        return found;
    error_set(err, found == ':' ? "%s needs a value" : "unknown option '%s'", typed);
    return OPTION_BAD;
}

bool option_only_word(const char **word, struct error *err)
{
    if (*word)
        return error_set(err, "unexpected argument '%s' after '%s'", optarg, *word);
    *word = optarg;
    return true;
}

void cli_warn(const char *format, ...)
{
    char text[2048];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    AUTO(heap_release) char *masked = secrets_mask(text);
    text_print(stderr, "clrlens: %s\n", masked ? masked : text);
}
