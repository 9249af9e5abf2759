#include <inttypes.h>
#include <unistd.h>

#include "base/text.h"
#include "cli/flow_notices.h"
#include "cli/flow_options.h"
#include "cli/flow_source.h"
#include "os/clock.h"
#include "os/interrupt.h"

/* A server is still busy with a request just after its client has the answer. */
#define AFTER_DRIVER (150 * MILLISECOND)
#define AFTER_LIMIT SECOND
#define IDLE_SLEEP (2 * MILLISECOND)

struct flow {
    struct sink records;
    const struct flow_options *options;
    struct tables tables;
    struct flow_view *views;
    struct capture_limit capture_limit;
    struct call_run run;
    struct flow_source source;
    uint64_t armed_at, command_ended_at, limit_reached_at;
};

static void put_record(struct sink *self, const struct record *record)
{
    struct flow_view *views = ((struct flow *)self)->views;
    views->put(views, record);
}

static uint64_t now_ns(const struct flow *flow)
{
    return tick_clock_ns(&flow->run.clock, ticks_now());
}

static bool create_views(struct flow *flow, struct error *err)
{
    const struct flow_options *options = flow->options;
    const struct tables *tables = &flow->tables;
    bool has_values = !options->no_values && (!options->summary || options->output);
    struct flow_view **views = NULL;
    if (options->output) {
        flow->capture_limit.max_disk = options->source.max_disk;
        struct flow_view *capture =
            capture_view_create(tables, options->output, &flow->capture_limit, err);
        if (!capture)
            return false;
        arrput(views, capture);
    }
    if (options->json)
        arrput(views, json_view_create(tables, options->summary));
    else if (options->summary)
        arrput(views, summary_view_create(tables));
    else if (!options->output)
        arrput(views, tree_view_create(tables, has_values, !options->source.command));
    flow->source.last_calls = last_calls_create(tables, has_values);
    arrput(views, flow->source.last_calls);
    flow->views = all_views_create(views);
    flow->run =
        (struct call_run){&flow->views->calls, .has_values = has_values, .limit = options->limit};
    return true;
}

static void start_clock(struct flow *flow)
{
    char host[256] = "";
    gethostname(host, sizeof host - 1);
    uint64_t start_utc_ns = clock_read(CLOCK_REALTIME);
    flow->run.clock = tick_clock_start();
    SINK_PUT(&flow->records, RECORD_CAPTURE,
             .capture = {start_utc_ns, flow->options->source.interval_ns,
                         tables_add_string(&flow->tables, "clrlens " CLRLENS_VERSION),
                         tables_add_string(&flow->tables, host),
                         (uint32_t)sysconf(_SC_NPROCESSORS_ONLN)});
}

/* Whether `condition` has held, or did so, for `wait`. */
static bool has_held(uint64_t *since, bool condition, uint64_t wait)
{
    if (condition && !*since)
        *since = clock_now();
    return *since && clock_now() - *since >= wait;
}

/* NULL while the run goes on. */
static const char *reason_to_end(struct flow *flow)
{
    struct flow_source *source = &flow->source;
    const struct call_run *run = &flow->run;
    if (interrupt_seen())
        return "interrupted";
    if (flow->capture_limit.growth != GROWTH_ALLOWED)
        return flow->capture_limit.growth == GROWTH_PAST_CAP ? "disk limit" : "disk full";
    if (has_held(&flow->armed_at, source->has_traced, flow->options->duration_ns))
        return "time limit";
    if (run->ended == run->limit ||
        has_held(&flow->limit_reached_at, run->begun == run->limit, AFTER_LIMIT))
        return "call limit";
    bool command_has_ended = source->child.pid && child_has_ended(&source->child);
    if (has_held(&flow->command_ended_at, command_has_ended && !source->options->keep,
                 source->launch ? 0 : AFTER_DRIVER))
        return "command ended";
    return flow_source_is_exhausted(source) ? "target exited" : NULL;
}

static const char *follow(struct flow *flow, struct error *err)
{
    const char *reason;
    while (!(reason = reason_to_end(flow))) {
        bool is_busy = flow_source_step(&flow->source);
        if (!flow->views->tick(flow->views, now_ns(flow), err))
            return "interrupted";
        if (!is_busy)
            clock_sleep_until(clock_now() + IDLE_SLEEP);
    }
    return reason;
}

static bool conclude(struct flow *flow, struct error *err)
{
    struct child *child = &flow->source.child;
    const char *command = child->pid ? flow->options->source.command[0] : NULL;
    AUTO(heap_release)
    char *end = command && child_has_ended(child) ? child_describe_end(child) : NULL;
    const struct capture_limit *limit = &flow->capture_limit;
    if (!flow->source.has_traced)
        return end ? error_set(
                         err,
                         "nothing was traced: %s %s before a .NET process took the agent. One "
                         "that has DOTNET_EnableDiagnostics=0, or is older than .NET 8, takes none",
                         command, end)
                   : error_set(err, "interrupted before anything was traced");
    if (end && child->status)
        cli_warn("%s %s", command, end);
    else if (command && !end && !interrupt_seen())
        cli_warn("%s is still running, as process %d", command, child->pid);
    if (limit->growth == GROWTH_PAST_CAP)
        cli_warn("tracing has ended, since %s would grow past %s; a larger --max-disk allows more",
                 flow->options->output, size_format(limit->max_disk).text);
    if (flow->options->output)
        cli_warn("%" PRIu64 " calls are in %s; 'clrlens report' shows them",
                 flow->run.ended - limit->calls_left_out, flow->options->output);
    else if (!flow->run.ended)
        cli_warn("no traced method was called");
    return limit->growth != GROWTH_PAST_RESERVE || error_set(err, "%s", limit->refusal.message);
}

static bool trace_calls(struct flow *flow, struct error *err)
{
    const struct flow_options *options = flow->options;
    struct flow_source *source = &flow->source;
    source->options = &options->source;
    source->setup = (struct trace_setup){&flow->run,         &flow->tables,   &flow->records,
                                         options->filter,    options->budget, options->max_code,
                                         options->recursive, notice_waiting};
    source->command_output = options->json ? STDERR_FILENO : 0;
    interrupt_watch();
    start_clock(flow);
    bool is_open = flow_source_open(source, err);
    struct error failure = {""};
    const char *reason = is_open ? follow(flow, &failure) : "failed";
    flow_source_close(source);
    if (source->has_traced)
        SINK_PUT(&flow->records, RECORD_END,
                 .end = {now_ns(flow), 0, tables_add_string(&flow->tables, reason)});
    bool is_written = flow->views->finish(flow->views, &failure) && !failure.message[0];
    call_run_release(&flow->run);
    fflush(stdout);
    return is_open && (is_written || error_set(err, "%s", failure.message)) && conclude(flow, err);
}

static enum exit_status run(int argc, char **argv, struct error *err)
{
    AUTO(flow_options_deinit) struct flow_options options;
    if (!flow_options_parse(argc, argv, &options, err)) {
        /* A filter's error has further lines, which show the place. */
        char *rest = strchr(err->message, '\n');
        if (!rest || !options.filter)
            return EXIT_USAGE;
        *rest++ = 0;
        while (rest)
            text_print(stderr, "%s\n", strsep(&rest, "\n"));
        return EXIT_USAGE;
    }
    struct flow flow = {{put_record}, .options = &options};
    tables_init(&flow.tables);
    bool succeeded = create_views(&flow, err) && trace_calls(&flow, err);
    tables_deinit(&flow.tables);
    return succeeded ? EXIT_DONE : EXIT_FAILED;
}

const struct command flow_command = {
    .name = "flow",
    .purpose = "show calls as they happen, with arguments and results",
    .help =
        "Usage: clrlens flow TARGET [--all] [OPTIONS]\n"
        "       clrlens flow [OPTIONS] -- COMMAND...\n"
        "       clrlens flow TARGET [--all] [--keep] [OPTIONS] -- COMMAND...\n"
        "\n"
        "Shows the calls of TARGET, a PID or a name; or launches COMMAND and shows those of it "
        "and\n"
        "its .NET children. With both, COMMAND only drives TARGET, and tracing ends with it.\n"
        "This loads an agent that can never be unloaded. When flow ends, or is killed, every "
        "method\n"
        "goes back to its own code.\n"
        "\n"
        "  --filter EXPR    the methods to trace; by default, the application's own projects\n"
        "                   'Module == Shop.dll && !(Function == get_* || Class == Logger)'\n"
        "  --duration D     end after this long, such as 10s\n"
        "  --limit CALLS    end after this many calls\n"
        "  --summary        no tree, but calls, total and self time by method at the end\n"
        "  --no-values      leave arguments and results out, which is faster\n"
        "  --budget 10%     the share of the process's CPU time that tracing may take; past it,\n"
        "                   the most called methods are let go. none for no limit\n"
        "  --max-code 64MB  the most compiled code that all runs may leave in the process\n"
        "  --recursive      trace methods that call themselves too, whose stacks then grow\n"
        "  --json           one JSON object a line\n"
        "  -o FILE.lens     no tree, but a capture for 'report' and 'export'\n"
        "  --max-disk 2GB   end before the capture grows past this; none for no limit\n"
        "  --all            take every process of that name, also those that start later\n"
        "  --keep           go on after COMMAND has ended\n"
        "\n"
        "Keys, without COMMAND: space pauses and resumes, c clears, q ends.\n",
    .run = run,
};
