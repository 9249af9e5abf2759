/* `status`, `mark`, `save` and `stop`. watch/watcher.c is the other end. */
#include <jansson.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/cli.h"
#include "cli/recorder_options.h"
#include "os/control.h"
#include "os/output.h"

#define ANSWER_PATIENCE (5 * SECOND)
#define SAVE_PATIENCE (600 * SECOND)

enum { LONGEST_MARK = 4096 };

struct remote_options {
    const char *name, *folder, *text;
    bool json, discard;
};

#define FIELD(name) offsetof(struct remote_options, name)

// clang-format off
#define TEXT_OPERAND {OPERAND, "TEXT", FIELD(text), .parse = parse_only_operand}
#define NAME_OPTION \
    {"name", "default", FIELD(name), parse_recorder_name, \
     .help = "the recorder, as named by 'clrlens start'"}
#define FOLDER_OPTION \
    {"output", "DIR", FIELD(folder), parse_output_folder, \
     .help = "write here, not in the recorder's own folder", .letter = 'o'}
// clang-format on

static const struct option_spec status_options[] = {
    TEXT_OPERAND,
    NAME_OPTION,
    {"json", NULL, FIELD(json), .help = "print one JSON object"},
    {0},
};

static const struct option_spec mark_options[] = {
    TEXT_OPERAND,
    NAME_OPTION,
    {0},
};

static const struct option_spec save_options[] = {
    TEXT_OPERAND,
    NAME_OPTION,
    FOLDER_OPTION,
    {0},
};

static const struct option_spec stop_options[] = {
    TEXT_OPERAND,  NAME_OPTION,
    FOLDER_OPTION, {"discard", NULL, FIELD(discard), .help = "end it without saving"},
    {0},
};

static bool parse(int argc, char **argv, const struct option_spec *table, bool takes_text,
                  struct remote_options *options, struct error *err)
{
    *options = (struct remote_options){.name = DEFAULT_RECORDER_NAME};
    if (!options_parse(table, argc, argv, options, NULL, err))
        return false;
    return takes_text || !options->text ||
           error_set(err, "unexpected argument '%s'; a recorder is chosen with --name",
                     options->text);
}

static const char *text_at(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

static unsigned long long number_at(const json_t *object, const char *key)
{
    return (unsigned long long)json_integer_value(json_object_get(object, key));
}

/* Sets `*reply` if there is one, even one that says that the command failed. */
static bool ask(const char *name, const char *verb, const char *argument, uint64_t patience_ns,
                json_t **reply, struct error *err)
{
    AUTO(heap_release) char *request = xasprintf("%s %s", verb, argument ? argument : "");
    AUTO(heap_release) char *text = control_ask(name, request, patience_ns, err);
    if (!text)
        return false;
    *reply = json_loads(text, 0, NULL);
    if (!*reply)
        return error_set(err, "the recorder '%s' gave an answer that cannot be read", name);
    return !*text_at(*reply, "error") || error_set(err, "%s", text_at(*reply, "error"));
}

#define EACH_ITEM(item, object, key)                                                               \
    for (size_t item##_at = 0; (item = json_array_get(json_object_get(object, key), item##_at));   \
         item##_at++)

static void print_state(const json_t *item)
{
    const char *detail = text_at(item, "detail");
    text_print(stdout, "%s%s%s\n", text_at(item, "state"), *detail ? ": " : "", detail);
}

static void print_status(json_t *status)
{
    const json_t *ring = json_object_get(status, "buffer"), *item, *source;
    text_print(stdout, "Recorder '%s' (process %llu): %s\n", text_at(status, "name"),
               number_at(status, "pid"), text_at(status, "state"));
    printf("Ring:     %s of %s, the last %s of %s\n",
           size_format(number_at(ring, "used_bytes")).text,
           size_format(number_at(ring, "capacity_bytes")).text,
           duration_format(number_at(ring, "span_ns")).text,
           duration_format(number_at(status, "recorded_ns")).text);
    const char *last = text_at(status, "last_capture");
    if (*last)
        text_print(stdout, "Captures: %llu, the last in %s\n", number_at(status, "captures"), last);
    else
        text_print(stdout, "Captures: %llu, to go to %s\n", number_at(status, "captures"),
                   text_at(status, "folder"));
    EACH_ITEM(item, status, "triggers")
    {
        text_print(stdout, "Trigger:  '%s', fired %llu, ", text_at(item, "trigger"),
                   number_at(item, "fired"));
        print_state(item);
    }
    EACH_ITEM(item, status, "processes")
    {
        text_print(stdout, "Process:  %s (pid %llu)\n", text_at(item, "name"),
                   number_at(item, "pid"));
        EACH_ITEM(source, item, "sources")
        {
            text_print(stdout, "          %s, reported %llu, ", text_at(source, "name"),
                       number_at(source, "reported"));
            print_state(source);
        }
    }
    const char *what;
    json_t *count;
    json_object_foreach(json_object_get(status, "lost"), what, count)
        text_print(stdout, "Lost:     %lld %s\n", json_integer_value(count), what);
    EACH_ITEM(item, status, "warnings")
    text_print(stdout, "Warning:  %s %s\n", text_at(item, "time"), text_at(item, "text"));
}

static enum exit_status run_status(int argc, char **argv, struct error *err)
{
    struct remote_options options;
    if (!parse(argc, argv, status_options, false, &options, err))
        return EXIT_USAGE;
    json_auto_t *status = NULL;
    if (!ask(options.name, "status", NULL, ANSWER_PATIENCE, &status, err))
        return EXIT_FAILED;
    if (options.json) {
        json_dumpf(status, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
        putchar('\n');
    } else {
        print_status(status);
    }
    return EXIT_DONE;
}

static enum exit_status run_mark(int argc, char **argv, struct error *err)
{
    struct remote_options options;
    if (!parse(argc, argv, mark_options, true, &options, err))
        return EXIT_USAGE;
    if (!options.text || !*options.text)
        return usage_error(err, "say what to mark, as in: clrlens mark 'deploy begins'");
    if (strlen(options.text) > LONGEST_MARK)
        return usage_error(err, "the text is longer than the limit of %d bytes", LONGEST_MARK);
    json_auto_t *reply = NULL;
    return ask(options.name, "mark", options.text, ANSWER_PATIENCE, &reply, err) ? EXIT_DONE
                                                                                 : EXIT_FAILED;
}

static bool save(const struct remote_options *options, const char *verb, struct error *err)
{
    /* One that is stopped or stuck should be found out in seconds, not in minutes. */
    json_auto_t *status = NULL, *reply = NULL;
    if (!ask(options->name, "status", NULL, ANSWER_PATIENCE, &status, err))
        return false;
    AUTO(heap_release) char *folder = options->folder ? folder_prepare(options->folder, err) : NULL;
    bool done = (folder || !options->folder) &&
                ask(options->name, verb, folder, SAVE_PATIENCE, &reply, err);
    if (*text_at(reply, "capture"))
        text_print(stdout, "Capture: %s\n", text_at(reply, "capture"));
    if (*text_at(reply, "report"))
        text_print(stdout, "Report:  %s\n", text_at(reply, "report"));
    const json_t *notice;
    EACH_ITEM(notice, reply, "notices")
    {
        if (json_is_string(notice))
            warn_user("%s", json_string_value(notice));
    }
    if (done || !reply)
        return done;
    struct error cause = *err;
    return error_set(err, "%s. The recorder goes on, and keeps its ring", cause.message);
}

static enum exit_status run_save(int argc, char **argv, struct error *err)
{
    struct remote_options options;
    if (!parse(argc, argv, save_options, false, &options, err))
        return EXIT_USAGE;
    return save(&options, "save", err) ? EXIT_DONE : EXIT_FAILED;
}

static enum exit_status run_stop(int argc, char **argv, struct error *err)
{
    struct remote_options options;
    if (!parse(argc, argv, stop_options, false, &options, err))
        return EXIT_USAGE;
    if (options.discard && options.folder)
        return usage_error(err, "give --discard or -o, not both");
    const char *verb = options.discard ? "discard" : "stop";
    return save(&options, verb, err) ? EXIT_DONE : EXIT_FAILED;
}

const struct command status_command = {
    .name = "status",
    .purpose = "show a recorder's ring, triggers, sources and warnings",
    .usage = "Usage: clrlens status [--json] [--name NAME]\n"
             "\n"
             "Shows how a recorder is doing. Fails if there is none of that name.\n",
    .options = status_options,
    .run = run_status,
};

const struct command mark_command = {
    .name = "mark",
    .purpose = "put a text on a recorder's timeline",
    .usage = "Usage: clrlens mark TEXT [--name NAME]\n"
             "\n"
             "Puts TEXT into a recorder's ring at this moment. Reports show it on the timeline.\n",
    .options = mark_options,
    .run = run_mark,
};

const struct command save_command = {
    .name = "save",
    .purpose = "write a recorder's ring now, and let it go on",
    .usage = "Usage: clrlens save [-o DIR] [--name NAME]\n"
             "\n"
             "Writes a recorder's ring as a capture and a report, and prints their paths.\n",
    .options = save_options,
    .run = run_save,
};

const struct command stop_command = {
    .name = "stop",
    .purpose = "write a recorder's ring, and end it",
    .usage = "Usage: clrlens stop [-o DIR | --discard] [--name NAME]\n"
             "\n"
             "Saves as 'clrlens save' does, then ends the recorder. If saving fails, it goes on.\n",
    .options = stop_options,
    .run = run_stop,
};
