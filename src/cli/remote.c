/* `status`, `mark`, `save` and `stop`. watcher_control.c is the other end. */
#include <jansson.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/watch_options.h"
#include "os/control.h"
#include "os/output.h"

#define ANSWER_PATIENCE (5 * SECOND)
#define SAVE_PATIENCE (600 * SECOND)

enum { NAME = 256, JSON, DISCARD, LONGEST_MARK = 4096 };

#define NAME_OPTION                                                                                \
    {                                                                                              \
        "name", required_argument, NULL, NAME                                                      \
    }
#define FOLDER_OPTION                                                                              \
    {                                                                                              \
        "output", required_argument, NULL, 'o'                                                     \
    }

struct remote_options {
    const char *name, *folder, *text;
    bool json, discard;
};

static bool parse(int argc, char **argv, const struct option *known, bool takes_text,
                  struct remote_options *options, struct error *err)
{
    *options = (struct remote_options){.name = DEFAULT_RECORDER_NAME};
    for (int option; (option = option_next(argc, argv, known, err)) != OPTION_END;) {
        if (option == OPTION_BAD ||
            (option == NAME && !option_recorder_name(&options->name, err)) ||
            (option == 'o' && !option_folder(&options->folder, err)) ||
            (option == OPTION_WORD && !option_only_word(&options->text, err)))
            return false;
        options->json |= option == JSON;
        options->discard |= option == DISCARD;
    }
    for (; optind < argc; optind++) {
        optarg = argv[optind];
        if (!option_only_word(&options->text, err))
            return false;
    }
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
    text_print(stdout, "Captures: %llu, %s %s\n", number_at(status, "captures"),
               *last ? "the last in" : "to go to", *last ? last : text_at(status, "folder"));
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
    static const struct option known[] = {NAME_OPTION, {"json", no_argument, NULL, JSON}, {0}};
    struct remote_options options;
    if (!parse(argc, argv, known, false, &options, err))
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
    static const struct option known[] = {NAME_OPTION, {0}};
    struct remote_options options;
    if (!parse(argc, argv, known, true, &options, err))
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
            cli_warn("%s", json_string_value(notice));
    }
    if (done || !reply)
        return done;
    struct error cause = *err;
    return error_set(err, "%s. The recorder goes on, and keeps its ring", cause.message);
}

static enum exit_status run_save(int argc, char **argv, struct error *err)
{
    static const struct option known[] = {NAME_OPTION, FOLDER_OPTION, {0}};
    struct remote_options options;
    if (!parse(argc, argv, known, false, &options, err))
        return EXIT_USAGE;
    return save(&options, "save", err) ? EXIT_DONE : EXIT_FAILED;
}

static enum exit_status run_stop(int argc, char **argv, struct error *err)
{
    static const struct option known[] = {
        NAME_OPTION, FOLDER_OPTION, {"discard", no_argument, NULL, DISCARD}, {0}};
    struct remote_options options;
    if (!parse(argc, argv, known, false, &options, err))
        return EXIT_USAGE;
    if (options.discard && options.folder)
        return usage_error(err, "give --discard or -o, not both");
    return save(&options, options.discard ? "discard" : "stop", err) ? EXIT_DONE : EXIT_FAILED;
}

#define NAME_HELP "  --name default   the recorder, as named by 'clrlens start'\n"
#define FOLDER_HELP "  -o DIR           write here, not in the recorder's own folder\n"

const struct command status_command = {
    .name = "status",
    .purpose = "show a recorder's ring, triggers, sources and warnings",
    .help = "Usage: clrlens status [--json] [--name NAME]\n"
            "\n"
            "Shows how a recorder is doing. Fails if there is none of that name.\n"
            "\n" NAME_HELP "  --json           print one JSON object\n",
    .run = run_status,
};

const struct command mark_command = {
    .name = "mark",
    .purpose = "put a text on a recorder's timeline",
    .help = "Usage: clrlens mark TEXT [--name NAME]\n"
            "\n"
            "Puts TEXT into a recorder's ring at this moment. Reports show it on the timeline.\n"
            "\n" NAME_HELP,
    .run = run_mark,
};

const struct command save_command = {
    .name = "save",
    .purpose = "write a recorder's ring now, and let it go on",
    .help = "Usage: clrlens save [-o DIR] [--name NAME]\n"
            "\n"
            "Writes a recorder's ring as a capture and a report, and prints their paths.\n"
            "\n" NAME_HELP FOLDER_HELP,
    .run = run_save,
};

const struct command stop_command = {
    .name = "stop",
    .purpose = "write a recorder's ring, and end it",
    .help = "Usage: clrlens stop [-o DIR | --discard] [--name NAME]\n"
            "\n"
            "Saves as 'clrlens save' does, then ends the recorder. If saving fails, it goes on.\n"
            "\n" NAME_HELP FOLDER_HELP "  --discard        end it without saving\n",
    .run = run_stop,
};
