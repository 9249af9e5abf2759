#include "top/top.h"

#include "base/alloc.h"
#include "os/clock.h"
#include "os/interrupt.h"
#include "recorder/supervisor.h"
#include "top/top_view.h"
#include "util/warn.h"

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
    struct supervisor_options options;
    struct supervisor supervisor;
    uint64_t next_refresh;
};

static void stop_sampling(struct top *top)
{
    if (!top->sampling)
        return;
    supervisor_deinit(&top->supervisor);
    tables_deinit(&top->tables);
    top->sampling = false;
}

static void top_deinit(struct top *top)
{
    terminal_close(&top->terminal);
    stop_sampling(top);
    activity_deinit(&top->activity);
    top_awaits_deinit(&top->view.awaits);
    screen_deinit(&top->screen);
    process_close(&top->process);
}

static void refresh(struct top *top)
{
    struct activity *activity = &top->activity;
    activity_begin(activity);
    recorder_flush(&top->supervisor.recorder, false);
    activity_settle(activity);
    ARRAY_EACH (process, top->supervisor.recorder.processes) {
        process->awaits.is_shown = top->view.page == PAGE_AWAITS;
        top_awaits_refresh(&top->view.awaits, &process->awaits, &top->tables);
    }
    size_t before = tables_bytes(&top->tables);
    recorder_trim_tables(&top->supervisor.recorder);
    if (tables_bytes(&top->tables) != before)
        activity_forget_source(activity);
    uint64_t now = recorder_time(&top->supervisor.recorder),
             silence = now - MIN(now, activity->end);
    top->view.silent_ns = silence > LONGEST_SILENCE ? silence : 0;
}

static bool start_sampling(struct top *top, struct error *err)
{
    top->sampling = true;
    tables_init(&top->tables);
    activity_deinit(&top->activity);
    activity_init(&top->activity, &top->tables, INTERVAL);
    top->supervisor = (struct supervisor){.options = &top->options};
    recorder_init(&top->supervisor.recorder, &top->tables, &top->activity.sink, INTERVAL,
                  RECORDER_CAPTURE);
    if (!supervisor_open(&top->supervisor, err))
        return false;
    top->next_refresh = clock_now() + FIRST_REFRESH;
    refresh(top);
    return true;
}

static bool target_is_there(const struct top *top)
{
    if (!top->sampling)
        return process_alive(&top->process);
    return arrlenu(top->supervisor.recorder.processes) ||
           arrlenu(top->supervisor.recorder.fallbacks);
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
            recorder_step(&top->supervisor.recorder, UINT64_MAX);
        if (top->sampling && clock_now() >= top->next_refresh) {
            refresh(top);
            top->next_refresh = clock_now() + REFRESH;
            changed = true;
        }
        if (changed || top->terminal.blank)
            top_view_draw(&top->view, &top->activity, &top->screen);
        if (!take_keys(top, &changed))
            break;
        bool suspends = terminal_suspend_wanted();
        if (top->view.paused || suspends)
            stop_sampling(top);
        if (suspends)
            terminal_suspend(&top->terminal);
    }
    return true;
}

bool top_run(const char *target, struct error *err)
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
    top.options.selection.target = number;
    interrupt_watch();
    if (!start_sampling(&top, err) || !show_until_end(&top, err))
        return false;
    terminal_close(&top.terminal);
    if (!target_is_there(&top))
        warn_user(process_alive(&top.process) ? "%s (process %d) can no longer be sampled"
                                              : "%s (process %d) exited",
                  tables_string(&top.activity.tables, top.activity.process.name), pid);
    return true;
}
