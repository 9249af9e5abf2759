#include "top/top_view.h"

#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "findings/verdict.h"
#include "report/coverage.h"
#include "report/frame_text.h"

enum { NAME_COLUMN = 15, STATE_COLUMN = 31, PLACE_COLUMN = 41, MOST_ALERTS = 3 };

/* A thread as the list shows it. */
struct row {
    const struct active_thread *thread;
    const char *state;
    size_t finding; /* the index of the first that names it, or SIZE_MAX */
    bool application;
};

struct painter {
    struct top_view *view;
    const struct activity *activity;
    const struct tables *tables;
    struct screen *screen;
};

static const char *state_word(const struct activity *activity, const struct active_thread *thread)
{
    if (activity_lost_sight_of(activity, thread))
        return "gone";
    if (thread->state != STATE_BLOCKED || thread->wait == WAIT_UNKNOWN)
        return thread_state_name(thread->state);
    if (thread->wait == WAIT_WORK)
        return "idle";
    return thread->wait == WAIT_THREAD ? "join" : wait_reason_name(thread->wait);
}

/* Among equals, the threads of findings come first, then those in the application's code. */
static int by_order(const void *left, const void *right, void *order)
{
    const struct row *a = left, *b = right;
    const struct active_thread *x = a->thread, *y = b->thread;
    int result = 0;
    switch (*(enum thread_order *)order) {
    case BY_CPU:
        result = ORDER(y->cpu_ns / MILLISECOND / 10, x->cpu_ns / MILLISECOND / 10);
        break;
    case BY_STATE:
        result = x->state != y->state ? ORDER(x->state, y->state) : strcmp(a->state, b->state);
        break;
    case BY_NAME:
        result = strverscmp(x->name, y->name);
        break;
    default:
        return ORDER(x->key, y->key);
    }
    if (!result)
        result = ORDER(a->finding, b->finding);
    if (!result)
        result = ORDER(b->application, a->application);
    return result ? result : ORDER(x->key, y->key);
}

static int by_tid(const void *left, const void *right)
{
    return by_order(left, right, &(enum thread_order){BY_TID});
}

static struct row *list_rows(const struct activity *activity, enum thread_order order)
{
    const struct tables *tables = &activity->tables;
    struct row *rows = NULL;
    for (ptrdiff_t i = 0; i < hmlen(activity->threads); i++) {
        const struct active_thread *thread = &activity->threads[i];
        bool own = tables_frame(tables, telling_frame(tables, thread->stack)).application;
        arrput(rows, ((struct row){thread, state_word(activity, thread), SIZE_MAX, own}));
    }
    if (!rows)
        return NULL;
    ARRAY_SORT(rows, by_tid);
    for (size_t i = arrlenu(activity->findings); i-- > 0;) {
        ARRAY_EACH (tid, activity->findings[i].threads) {
            struct row key = {.thread = &(struct active_thread){.key = *tid}};
            struct row *row = ARRAY_FIND(rows, &key, by_tid);
            if (row)
                row->finding = i;
        }
    }
    qsort_r(rows, arrlenu(rows), sizeof *rows, by_order, &order);
    return rows;
}

/* The number of rows if there is no such thread. */
static size_t row_index(const struct row *rows, uint32_t tid)
{
    size_t at = 0;
    while (tid && at < arrlenu(rows) && rows[at].thread->key != tid)
        at++;
    return at;
}

static size_t selected_index(const struct top_view *view, const struct row *rows)
{
    size_t at = row_index(rows, view->selected);
    return at < arrlenu(rows) ? at : 0;
}

static size_t moved(size_t position, size_t page, int key)
{
    switch (key) {
    case KEY_UP:
    case 'k':
        return position - MIN(position, 1);
    case KEY_DOWN:
    case 'j':
        return position + 1;
    case KEY_PAGE_UP:
        return position - MIN(position, page);
    case KEY_PAGE_DOWN:
        return position + page;
    case KEY_HOME:
        return 0;
    case KEY_END:
        return SIZE_MAX / 2;
    default:
        return position;
    }
}

static void turn_to(struct top_view *view, enum top_page page)
{
    view->page = view->page == page ? PAGE_THREADS : page;
    view->scroll = 0;
}

static void on_list_key(struct top_view *view, const struct activity *activity, int key)
{
    AUTO(array_release) struct row *rows = list_rows(activity, view->thread_order);
    size_t from = selected_index(view, rows), to = moved(from, view->page_rows, key);
    bool opening = key == KEY_ENTER || key == KEY_RIGHT;
    if (rows && (opening || to != from))
        view->selected = rows[MIN(to, arrlenu(rows) - 1)].thread->key;
    if (rows && opening)
        turn_to(view, PAGE_THREAD);
    if (key == 's')
        view->thread_order = (view->thread_order + 1) % THREAD_ORDERS;
    if (key == 's' || key == KEY_HOME)
        view->selected = 0;
}

void top_view_key(struct top_view *view, const struct activity *activity, int key)
{
    if (key == 'm' || key == 'f')
        turn_to(view, key == 'm' ? PAGE_METHODS : PAGE_FINDINGS);
    else if (key == 'a')
        turn_to(view, PAGE_AWAITS);
    else if (view->page == PAGE_THREADS)
        on_list_key(view, activity, key);
    else if (key == KEY_ESCAPE || key == KEY_LEFT)
        turn_to(view, PAGE_THREADS);
    else if (key == 's' && view->page < PAGE_FINDINGS)
        view->methods_by_total = !view->methods_by_total;
    else
        view->scroll = moved(view->scroll, view->page_rows, key);
}

static void skip_line(const struct painter *painter)
{
    screen_line(painter->screen, STYLE_PLAIN, "%s", "");
}

static bool is_fallback(const struct activity *activity)
{
    return strcmp(tables_string(&activity->tables, activity->process.sampler), "eventpipe") == 0;
}

static void draw_totals(const struct painter *painter, const struct row *rows)
{
    const struct activity *activity = painter->activity;
    size_t present = 0, active = 0;
    uint64_t cpu_ns = 0;
    ARRAY_EACH (row, rows) {
        bool here = !activity_lost_sight_of(activity, row->thread);
        present += here;
        active += here && row->thread->state <= STATE_RUNNABLE;
        cpu_ns += row->thread->cpu_ns;
    }
    AUTO(array_release) char *line = NULL;
    text_append(&line, "Last %s: CPU %.0f%%", duration_format(activity->end - activity->start).text,
                activity_percent(activity, cpu_ns));
    if (!is_fallback(activity))
        text_append(&line, ", GC pauses %.0f%%",
                    activity_percent(activity, activity_gc_ns(activity)));
    text_append(&line, ".  Now: %zu threads, %zu active", present, active);
    if (painter->view->awaits.requests)
        text_append(&line, ", %zu requests (a)", painter->view->awaits.requests);
    if (activity->rss_bytes > 0)
        text_append(&line, ", RSS %.0f MB", activity->rss_bytes / (1 << 20));
    if (activity->lost)
        text_append(&line, ".  Lost: %" PRIu64, activity->lost);
    screen_line(painter->screen, STYLE_PLAIN, "%s", rows ? line : "Waiting for samples.");
}

static void draw_header(const struct painter *painter, const struct row *rows)
{
    const struct process_info *process = &painter->activity->process;
    screen_line(painter->screen, STYLE_STRONG, "%s%s (process %u, .NET %s)",
                painter->view->paused ? "PAUSED  " : "",
                tables_string(painter->tables, process->name), process->pid,
                tables_string(painter->tables, process->runtime));
    draw_totals(painter, rows);
    if (painter->view->silent_ns)
        screen_line(painter->screen, STYLE_ALARM,
                    "No samples for %s: the process may be stopped, or stuck in a GC.",
                    duration_format(painter->view->silent_ns).text);
}

static void draw_summary(const struct painter *painter, const struct finding *finding,
                         size_t most_lines)
{
    AUTO(heap_release)
    char *text = xasprintf("%s: %s", tables_string(painter->tables, finding->kind),
                           tables_string(painter->tables, finding->summary));
    size_t first = screen_line_count(painter->screen);
    screen_paragraph(painter->screen, STYLE_ALARM, 0, text);
    if (screen_line_count(painter->screen) - first <= most_lines)
        return;
    screen_fit(painter->screen, first, 0, 0);
    screen_line(painter->screen, STYLE_ALARM, "%s", text);
}

static void draw_alerts(const struct painter *painter)
{
    const struct activity *activity = painter->activity;
    size_t count = arrlenu(activity->findings);
    size_t shown = count > MOST_ALERTS ? MOST_ALERTS - 1 : count;
    for (size_t i = 0; i < shown; i++)
        draw_summary(painter, &activity->findings[i], count == 1 ? MOST_ALERTS : 1);
    if (shown < count)
        screen_line(painter->screen, STYLE_ALARM, "and %zu more findings (f)", count - shown);
    if (is_fallback(activity))
        screen_line(painter->screen, STYLE_ALARM,
                    "Using the runtime's own sampler: it is biased and slows the target (f: why).");
    else if (!count)
        screen_line(painter->screen, STYLE_FAINT, "No findings%s.",
                    activity->notes ? ", but there are notes (f)" : "");
}

static int by_heat(const void *left, const void *right, void *context)
{
    const struct painter *painter = context;
    const struct hot_method *a = left, *b = right;
    int self = ORDER(b->self_ns, a->self_ns), total = ORDER(b->total_ns, a->total_ns);
    if (self || total)
        return !self || (total && painter->view->methods_by_total) ? total : self;
    return a->application != b->application ? ORDER(b->application, a->application)
                                            : strcmp(tables_string(painter->tables, a->name),
                                                     tables_string(painter->tables, b->name));
}

static void draw_methods_heading(const struct painter *painter, const char *what)
{
    const char *columns = painter->view->methods_by_total ? "  SELF% *TOTAL%" : " *SELF%  TOTAL%";
    screen_line(painter->screen, STYLE_HEADING, "%s    %s", columns, what);
}

static void draw_methods(struct painter *painter, uint32_t tid, size_t most)
{
    const struct activity *activity = painter->activity;
    AUTO(array_release) struct hot_method *methods = activity_methods(activity, tid);
    if (!methods) {
        screen_line(painter->screen, STYLE_FAINT, "No method was seen on a CPU.");
        return;
    }
    qsort_r(methods, arrlenu(methods), sizeof *methods, by_heat, painter);
    for (const struct hot_method *at = methods; at < methods + MIN(most, arrlenu(methods)); at++) {
        char mark = at->application ? '>' : ' ';
        screen_line(painter->screen, at->application ? STYLE_STRONG : STYLE_PLAIN,
                    "%7.1f %7.1f  %c %s", activity_percent(activity, at->self_ns),
                    activity_percent(activity, at->total_ns), mark,
                    tables_string(painter->tables, at->name));
    }
}

static size_t rows_left(const struct painter *painter)
{
    size_t above_keys = painter->screen->terminal->rows - 1;
    return above_keys - MIN(above_keys, screen_line_count(painter->screen));
}

/* Where room is short, the namespace goes before the method and its line do. */
static void draw_place(const struct painter *painter, uint32_t frame)
{
    const struct tables *tables = painter->tables;
    AUTO(array_release) char *place = NULL;
    if (frame_is_unnamed(tables, frame))
        text_append(&place, "%s", tables_string(tables, tables_frame(tables, frame).module));
    else
        append_place(&place, tables, frame);
    const char *shown = place, *name_end = place + strcspn(place, " ");
    if (tables_frame(tables, frame).kind == FRAME_MANAGED) {
        const char *member = memrchr(place, '.', (size_t)(name_end - place)), *dot;
        while (member && PLACE_COLUMN + strlen(shown) > painter->screen->terminal->columns &&
               (dot = strchr(shown, '.')) < member)
            shown = dot + 1;
    }
    screen_cell(painter->screen, PLACE_COLUMN, "%s", shown);
}

static void draw_row(const struct painter *painter, const struct row *row, bool selected)
{
    const struct active_thread *thread = row->thread;
    enum style style = row->finding != SIZE_MAX ? STYLE_ALARM : STYLE_PLAIN;
    screen_line(painter->screen, selected ? STYLE_SELECTED : style, "%7u %5.1f", thread->key,
                activity_percent(painter->activity, thread->cpu_ns));
    AUTO(heap_release) char *name = screen_shorten(thread->name, STATE_COLUMN - NAME_COLUMN - 1);
    screen_cell(painter->screen, NAME_COLUMN, "%s", name);
    screen_cell(painter->screen, STATE_COLUMN, "%c%s", row->finding != SIZE_MAX ? '!' : ' ',
                row->state);
    draw_place(painter, telling_frame(painter->tables, thread->stack));
}

/* The threads get what they need of two thirds of the room, and the methods the rest. */
static void draw_overview(struct painter *painter, const struct row *rows)
{
    struct top_view *view = painter->view;
    draw_alerts(painter);
    skip_line(painter);
    const char *marks[THREAD_ORDERS] = {" ", " ", " ", " "};
    marks[view->thread_order] = "*";
    screen_line(painter->screen, STYLE_HEADING,
                "   %sTID %sCPU%% %sNAME            %sSTATE    WHERE", marks[BY_TID], marks[BY_CPU],
                marks[BY_NAME], marks[BY_STATE]);

    size_t room = rows_left(painter), selected = selected_index(view, rows);
    size_t shown = MIN(arrlenu(rows), room < 9 ? room : (room - 2) * 2 / 3);
    view->page_rows = MAX(shown, 1);
    view->first_row = MIN(view->first_row, MIN(selected, arrlenu(rows) - shown));
    view->first_row = MAX(view->first_row + view->page_rows, selected + 1) - view->page_rows;
    for (size_t at = view->first_row; at < view->first_row + shown; at++)
        draw_row(painter, &rows[at], at == selected);
    if (shown < arrlenu(rows))
        screen_line(painter->screen, STYLE_FAINT, "        threads %zu to %zu of %zu",
                    view->first_row + 1, view->first_row + shown, arrlenu(rows));
    else
        skip_line(painter);
    draw_methods_heading(painter, "METHOD, by CPU time");
    draw_methods(painter, 0, rows_left(painter));
}

static void draw_finding(const struct painter *painter, const struct finding *finding)
{
    const struct tables *tables = painter->tables;
    AUTO(heap_release)
    char *title = xasprintf("%s, for %s: %s", tables_string(tables, finding->kind),
                            duration_format(finding->duration_ns).text,
                            tables_string(tables, finding->summary));
    skip_line(painter);
    screen_paragraph(painter->screen, STYLE_ALARM, 0, title);
    AUTO(heap_release) char *evidence = xstrdup(tables_string(tables, finding->evidence));
    char *rest = evidence;
    for (const char *fact; (fact = strtok_r(NULL, "\n", &rest));)
        screen_paragraph(painter->screen, STYLE_PLAIN, 4, fact);
    if (finding->method)
        screen_line(painter->screen, STYLE_PLAIN, "    Look at %s",
                    tables_string(tables, finding->method));
}

static void draw_findings(const struct painter *painter)
{
    if (!painter->activity->findings) {
        draw_alerts(painter);
        AUTO(strings_release)
        char **lines = coverage_lines(&painter->activity->tables, &painter->activity->process, 1);
        ARRAY_EACH (line, lines)
            screen_paragraph(painter->screen, STYLE_PLAIN, 0, *line);
    }
    ARRAY_EACH (finding, painter->activity->findings)
        draw_finding(painter, finding);
    ARRAY_EACH (note, painter->activity->notes) {
        skip_line(painter);
        screen_paragraph(painter->screen, STYLE_PLAIN, 0, tables_string(painter->tables, *note));
    }
}

static void draw_stack(const struct painter *painter, uint32_t stack)
{
    AUTO(array_release) uint32_t *frames = NULL;
    tables_stack_frames(painter->tables, stack, &frames);
    for (size_t at = 0; at < arrlenu(frames);) {
        AUTO(array_release) char *line = NULL;
        bool own;
        at += frames_describe(painter->tables, frames, at, true, &line, &own);
        screen_line(painter->screen, own ? STYLE_STRONG : STYLE_FAINT, "%s", line);
    }
}

static void draw_thread(struct painter *painter, const struct row *rows)
{
    enum { MOST_METHODS = 5 };
    const struct activity *activity = painter->activity;
    size_t at = row_index(rows, painter->view->selected);
    skip_line(painter);
    if (at == arrlenu(rows)) {
        screen_line(painter->screen, STYLE_STRONG, "Thread %u is gone.", painter->view->selected);
        return;
    }
    const struct active_thread *thread = rows[at].thread;
    screen_line(painter->screen, STYLE_STRONG, "Thread %u \"%s\": %s; CPU %.1f%%", thread->key,
                thread->name,
                activity_lost_sight_of(activity, thread)
                    ? "gone"
                    : state_describe(thread->state, thread->wait),
                activity_percent(activity, thread->cpu_ns));
    if (rows[at].finding != SIZE_MAX)
        draw_summary(painter, &activity->findings[rows[at].finding], MOST_ALERTS);
    skip_line(painter);
    draw_methods_heading(painter, "METHOD, by this thread's time, running or not");
    size_t first_method = screen_line_count(painter->screen);
    draw_methods(painter, thread->key, MOST_METHODS);
    screen_fit(painter->screen, first_method, 0, MOST_METHODS);
    skip_line(painter);
    screen_line(painter->screen, STYLE_HEADING, "LATEST STACK");
    draw_stack(painter, thread->stack);
}

static void draw_scrolled_page(struct painter *painter, const struct row *rows)
{
    struct top_view *view = painter->view;
    if (view->page == PAGE_METHODS) {
        skip_line(painter);
        draw_methods_heading(painter, "METHOD, by CPU time");
    }
    size_t first = screen_line_count(painter->screen), room = rows_left(painter);
    if (view->page == PAGE_METHODS)
        draw_methods(painter, 0, view->scroll + room);
    else if (view->page == PAGE_FINDINGS)
        draw_findings(painter);
    else if (view->page == PAGE_AWAITS)
        top_awaits_draw(&view->awaits, painter->screen);
    else
        draw_thread(painter, rows);
    size_t length = screen_line_count(painter->screen) - first;
    view->page_rows = room;
    view->scroll = MIN(view->scroll, length - MIN(length, room));
    screen_fit(painter->screen, first, view->scroll, room);
}

void top_view_draw(struct top_view *view, const struct activity *activity, struct screen *screen)
{
    static const char *const keys[] = {
        [PAGE_THREADS] = "s sort  Enter open  m methods  f findings  a awaits",
        [PAGE_THREAD] = "Esc back  s sort  Up/Down scroll  m methods  f findings",
        [PAGE_METHODS] = "Esc back  s sort  Up/Down scroll  f findings",
        [PAGE_FINDINGS] = "Esc back  Up/Down scroll  m methods  a awaits",
        [PAGE_AWAITS] = "Esc back  Up/Down scroll  m methods  f findings",
    };
    struct painter painter = {view, activity, &activity->tables, screen};
    AUTO(array_release) struct row *rows = list_rows(activity, view->thread_order);
    draw_header(&painter, rows);
    if (view->page == PAGE_THREADS)
        draw_overview(&painter, rows);
    else
        draw_scrolled_page(&painter, rows);
    screen_fit(screen, 0, 0, screen->terminal->rows - 1);
    screen_line(screen, STYLE_SELECTED, " q quit  p %s  %s", view->paused ? "resume" : "pause",
                keys[view->page]);
    screen_show(screen);
}
