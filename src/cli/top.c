#include "base/alloc.h"
#include "cli/cli.h"
#include "cli/source.h"
#include "cli/target.h"
#include "os/clock.h"
#include "os/interrupt.h"
#include "top/top_view.h"

#define INTERVAL (10 * MILLISECOND)
#define FIRST_REFRESH (300 * MILLISECOND)
#define REFRESH (500 * MILLISECOND)
#define LONGEST_SILENCE (2 * SECOND)

enum { PAUSED_WAIT_MS = 200 };

struct top {
    struct process process;
    struct terminal terminal;
    struct screen screen;
    struct top_view view;
    struct activity activity;

    /* While the view is paused or suspended, the target is left alone altogether. */
    bool sampling;
    struct tables tables;
    struct source_options options;
    struct source source;
    uint64_t next_refresh;
};

static void stop_sampling(struct top *top)
{
    if (!top->sampling)
        return;
    source_deinit(&top->source);
    tables_deinit(&top->tables);
    top->sampling = false;
}

static void top_deinit(struct top *top)
{
    terminal_close(&top->terminal);
    stop_sampling(top);
    activity_deinit(&top->activity);
    screen_deinit(&top->screen);
    process_close(&top->process);
}

static void refresh(struct top *top)
{
    struct activity *activity = &top->activity;
    activity_begin(activity);
    recorder_flush(&top->source.recorder, false);
    activity_settle(activity);
    size_t before = tables_bytes(&top->tables);
    recorder_trim_tables(&top->source.recorder);
    if (tables_bytes(&top->tables) != before)
        activity_forget_source(activity);
    uint64_t now = recorder_time(&top->source.recorder), silence = now - MIN(now, activity->end);
    top->view.silent_ns = silence > LONGEST_SILENCE ? silence : 0;
}

static bool start_sampling(struct top *top, struct error *err)
{
    top->sampling = true;
    tables_init(&top->tables);
    activity_deinit(&top->activity);
    activity_init(&top->activity, &top->tables, INTERVAL);
    top->source = (struct source){.options = &top->options};
    recorder_init(&top->source.recorder, &top->tables, &top->activity.sink, INTERVAL,
                  RECORDER_CAPTURE);
    if (!source_open(&top->source, err))
        return false;
    top->next_refresh = clock_now() + FIRST_REFRESH;
    refresh(top);
    return true;
}

static bool target_is_there(const struct top *top)
{
    if (!top->sampling)
        return process_alive(&top->process);
    return arrlenu(top->source.recorder.processes) || arrlenu(top->source.recorder.fallbacks);
}

/* False for the key that quits. */
static bool take_keys(struct top *top, bool *changed)
{
    for (int key;
         (key = terminal_key(&top->terminal, top->sampling || *changed ? 0 : PAUSED_WAIT_MS));) {
        enum { CONTROL_L = 12 };
        if (key == 'q' || key == 'Q')
            return false;
        top->terminal.blank |= key == CONTROL_L;
        top->view.paused ^= key == 'p' || key == ' ';
        top_view_key(&top->view, &top->activity, key);
        /* A later key moves within what this one shows. */
        top_view_draw(&top->view, &top->activity, &top->screen);
        *changed = true;
    }
    return true;
}

static bool show_until_end(struct top *top, struct error *err)
{
    terminal_hold(&top->terminal);
    while (!interrupt_seen() && !top->terminal.gone && target_is_there(top)) {
        bool changed = !top->sampling && !top->view.paused;
        if (changed && !start_sampling(top, err))
            return false;
        if (top->sampling)
            recorder_step(&top->source.recorder, UINT64_MAX);
        if (top->sampling && clock_now() >= top->next_refresh) {
            refresh(top);
            top->next_refresh = clock_now() + REFRESH;
            changed = true;
        }
        if (changed || top->terminal.blank)
            top_view_draw(&top->view, &top->activity, &top->screen);
        if (!take_keys(top, &changed))
            break;
        if (top->view.paused || terminal_suspend_wanted())
            stop_sampling(top);
        if (terminal_suspend_wanted())
            terminal_suspend(&top->terminal);
    }
    return true;
}

static bool show(const char *target, struct error *err)
{
    AUTO(top_deinit) struct top top = {.process.folder = -1};
    top.screen = (struct screen){.terminal = &top.terminal, .colour = !getenv("NO_COLOR")};
    if (!terminal_open(&top.terminal, err))
        return error_wrap(err, "top needs a terminal (ssh -t, docker exec -it); without one, use "
                               "'clrlens stacks' or 'clrlens record'");
    pid_t pid = target_resolve_one(target, err);
    if (!pid)
        return false;
    process_open(&top.process, pid);
    AUTO(heap_release) char *number = xasprintf("%d", pid);
    top.options.target = number;
    interrupt_watch();
    if (!start_sampling(&top, err) || !show_until_end(&top, err))
        return false;
    terminal_close(&top.terminal);
    if (!target_is_there(&top))
        cli_warn(process_alive(&top.process) ? "%s (process %d) can no longer be sampled"
                                             : "%s (process %d) exited",
                 tables_string(&top.activity.tables, top.activity.process.name), pid);
    return true;
}

static enum exit_status run(int argc, char **argv, struct error *err)
{
    static const struct option none[] = {{0}};
    const char *target = NULL;
    for (int option; (option = option_next(argc, argv, none, err)) != OPTION_END;)
        if (option != OPTION_WORD || !option_only_word(&target, err))
            return EXIT_USAGE;
    if (!target || optind < argc)
        return usage_error(err, TARGET_MISSING);
    return show(target, err) ? EXIT_DONE : EXIT_FAILED;
}

const struct command top_command = {
    .name = "top",
    .purpose = "watch threads, hot methods and findings live",
    .help =
        "Usage: clrlens top TARGET\n"
        "\n"
        "Shows the threads, hot methods and findings of TARGET, a PID or a name, over the last\n"
        "three seconds. 100% is one core; '>' marks the application's own methods.\n"
        "\n"
        "  Up Down PgUp PgDn Home End   select a thread, or scroll\n"
        "  Enter, Esc    open the thread: its methods and its stack; go back\n"
        "  m, f          all hot methods; the findings with their evidence, and notes\n"
        "  s             sort by the next column\n"
        "  p, Space      pause the view, and leave the target alone meanwhile\n"
        "  q, Ctrl-C     quit\n",
    .run = run,
};
