#include "cli/options.h"

#include <getopt.h>
#include <string.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "clr/selection.h"
#include "os/disk.h"
#include "secrets/secrets.h"

/* getopt_long returns GOT_OPERAND for a plain word, and FIRST_ROW plus its row for a long option.
 */
enum { GOT_OPERAND = 1, FIRST_ROW = 256 };

static bool parse_process_id(const struct argument *argument, struct error *err)
{
    if (!target_pid(argument->text))
        return error_set(err, "-p: '%s' is not a PID; for a name, use -n", argument->text);
    return parse_only_operand(argument, err);
}

static bool parse_process_name(const struct argument *argument, struct error *err)
{
    const char *text = argument->text;
    if (target_pid(text))
        return error_set(err, "-n: '%s' is not a name; for a PID, use -p", text);
    if (!*text || strchr(text, '/'))
        return error_set(err, "-n: '%s' is not the name of a process", text);
    return parse_only_operand(argument, err);
}

/* A growing array with the table's rows, those that a TARGET brings with it, and the zeros. */
static struct option_spec *complete_table(const struct option_spec *table)
{
    struct option_spec *all = NULL;
    const struct option_spec *target = NULL;
    const char *name_option = "name";
    for (const struct option_spec *spec = table; spec->name; spec++) {
        arrput(all, *spec);
        if (!*spec->name && spec->value && text_starts_with(spec->value, "TARGET"))
            target = spec;
        if (strcmp(spec->name, "name") == 0)
            name_option = "process-name";
    }
    if (target) {
        arrput(all, ((struct option_spec){"process-id", "PID", target->offset, parse_process_id,
                                          .help = "TARGET, by its PID", .letter = 'p'}));
        arrput(all, ((struct option_spec){name_option, "NAME", target->offset, parse_process_name,
                                          .help = "TARGET, by its name", .letter = 'n'}));
    }
    arrput(all, (struct option_spec){0});
    return all;
}

static bool take(const struct option_spec *spec, const char *text, void *request, struct error *err)
{
    void *field = (char *)request + spec->offset;
    if (spec->parse)
        return spec->parse(&(struct argument){spec->name, text, field}, err);
    if (spec->value)
        *(const char **)field = text;
    else
        *(bool *)field = true;
    return true;
}

static bool take_operand(const struct option_spec *table, const char *text, void *request,
                         struct error *err)
{
    for (const struct option_spec *spec = table; spec->name; spec++)
        if (!*spec->name)
            return take(spec, text, request, err);
    return error_set(err, "unexpected argument '%s'", text);
}

/* NULL if `typed` is no option of the table. An abbreviation is none either: it would stop working
 * when a release adds an option that begins alike. */
static const struct option_spec *find(const struct option_spec *table, int found, const char *typed)
{
    if (found >= FIRST_ROW) {
        const struct option_spec *spec = &table[found - FIRST_ROW];
        return strcspn(typed + 2, "=") == strlen(spec->name) ? spec : NULL;
    }
    for (const struct option_spec *spec = table; spec->name; spec++)
        if (spec->letter == found)
            return spec;
    return NULL;
}

static void translate_for_getopt(const struct option_spec *table, char **letters,
                                 struct option **names)
{
    text_append(letters, "-:");
    for (int row = 0; table[row].name; row++) {
        const struct option_spec *spec = &table[row];
        int has_value = spec->value ? required_argument : no_argument;
        if (*spec->name)
            arrput(*names, ((struct option){spec->name, has_value, NULL, FIRST_ROW + row}));
        if (spec->letter)
            text_append(letters, "%c%s", spec->letter, spec->value ? ":" : "");
    }
    arrput(*names, (struct option){0});
}

static bool take_option(const struct option_spec *table, int found, const char *typed,
                        void *request, struct error *err)
{
    if (found == GOT_OPERAND)
        return take_operand(table, optarg, request, err);
    if (found == ':')
        return error_set(err, "%s needs a value", typed);
    const struct option_spec *spec = find(table, found, typed);
    if (!spec)
        return error_set(err, "unknown option '%s'", typed);
    return take(spec, optarg, request, err);
}

bool options_parse(const struct option_spec *own, int argc, char **argv, void *request,
                   char ***rest, struct error *err)
{
    AUTO(array_release) struct option_spec *table = complete_table(own);
    AUTO(array_release) char *letters = NULL;
    AUTO(array_release) struct option *names = NULL;
    translate_for_getopt(table, &letters, &names);
    for (;;) {
        for (; optind < argc && strcmp(argv[optind], "--show-secrets") == 0; optind++)
            secrets_show();
        const char *typed = argv[optind];
        int found = getopt_long(argc, argv, letters, names, NULL);
        if (found < 0)
            break;
        if (!take_option(table, found, typed, request, err))
            return false;
    }
    if (rest) {
        *rest = optind < argc ? argv + optind : NULL;
        return true;
    }
    for (int i = optind; i < argc; i++)
        if (!take_operand(table, argv[i], request, err))
            return false;
    return true;
}

/* A growing text, such as "-o, --output FILE". */
static char *synopsis_of(const struct option_spec *spec)
{
    char *text = NULL;
    if (spec->letter)
        text_append(&text, "-%c, ", spec->letter);
    text_append(&text, "--%s", spec->name);
    if (spec->value)
        text_append(&text, " %s", spec->value);
    return text;
}

static void print_option(const struct option_spec *spec, int width, FILE *out)
{
    AUTO(array_release) char *synopsis = synopsis_of(spec);
    AUTO(heap_release) char *help = xstrdup(spec->help);
    const char *left = synopsis;
    for (char *rest = help; rest; left = "")
        fprintf(out, "  %-*s  %s\n", width, left, strsep(&rest, "\n"));
}

void options_print(const struct option_spec *own, FILE *out)
{
    AUTO(array_release) struct option_spec *table = complete_table(own);
    int width = 0;
    for (const struct option_spec *spec = table; spec->name; spec++) {
        AUTO(array_release) char *synopsis = *spec->name ? synopsis_of(spec) : NULL;
        width = MAX(width, (int)arrlen(synopsis));
    }
    if (width)
        fputc('\n', out);
    for (const struct option_spec *spec = table; spec->name; spec++)
        if (*spec->name)
            print_option(spec, width, out);
}

json_t *options_describe(const struct option_spec *own)
{
    AUTO(array_release) struct option_spec *table = complete_table(own);
    json_t *list = json_array();
    for (const struct option_spec *spec = table; spec->name; spec++) {
        if (!*spec->name)
            continue;
        json_t *spellings = json_pack("[o]", json_sprintf("--%s", spec->name));
        if (spec->letter)
            json_array_append_new(spellings, json_sprintf("-%c", spec->letter));
        json_array_append_new(
            list, json_pack("{so ss*}", "spellings", spellings, "choices", spec->choices));
    }
    return list;
}

bool parse_only_operand(const struct argument *argument, struct error *err)
{
    const char **word = argument->field;
    if (*word)
        return error_set(err, "unexpected argument '%s' after '%s'", argument->text, *word);
    *word = argument->text;
    return true;
}

bool parse_duration_from(uint64_t least_ns, const struct argument *argument, struct error *err)
{
    uint64_t *ns = argument->field;
    if (!duration_parse(argument->text, ns, err))
        return error_wrap(err, "--%s", argument->option);
    return *ns >= least_ns ||
           error_set(err, "--%s: '%s' is too short; the least is %s", argument->option,
                     argument->text, duration_format(least_ns).text);
}

bool parse_duration(const struct argument *argument, struct error *err)
{
    return parse_duration_from(0, argument, err);
}

bool parse_time_limit(const struct argument *argument, struct error *err)
{
    return parse_duration_from(MILLISECOND, argument, err);
}

bool parse_count(const struct argument *argument, struct error *err)
{
    return count_parse(argument->text, argument->field, err) ||
           error_wrap(err, "--%s", argument->option);
}

bool parse_max_disk(const struct argument *argument, struct error *err)
{
    uint64_t *bytes = argument->field;
    *bytes = NO_DISK_LIMIT;
    if (strcasecmp(argument->text, "none") != 0 && !size_parse(argument->text, bytes, err))
        return error_wrap(err, "--max-disk");
    return *bytes >= KILOBYTE ||
           error_set(err, "--max-disk: '%s' is too small; give 1KB or more, or none for no limit",
                     argument->text);
}

bool parse_repeated_text(const struct argument *argument, struct error *err)
{
    (void)err;
    const char ***texts = argument->field;
    arrput(*texts, argument->text);
    return true;
}
