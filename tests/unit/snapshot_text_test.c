/* What `stacks` shows of made-up threads, and what it only counts. */
#include "report/snapshot_text.h"

#include "base/alloc.h"
#include "base/text.h"
#include "unit.h"

#define START "start System.Thread.Start "
#define KESTREL START "Microsoft.Kestrel.Serve Microsoft.Mvc.Invoke "
#define WAIT " System.Task.Wait System.Monitor.Wait pthread_cond_wait"

/* `names` go from the root to the leaf. Shop is the application, and Npgsql a package. */
static void add_thread(struct snapshot *snapshot, uint32_t state, uint32_t wait, const char *names)
{
    struct tables *tables = &snapshot->tables;
    AUTO(heap_release) char *copy = xstrdup(names);
    uint32_t stack = 0;
    for (char *rest = copy, *name; (name = strsep(&rest, " "));) {
        bool managed = strchr(name, '.');
        AUTO(heap_release) char *module = xasprintf("%.*s.dll", (int)strcspn(name, "."), name);
        struct frame frame = {.name = tables_add_string(tables, name),
                              .module = tables_add_string(tables, managed ? module : "libc.so"),
                              .kind = managed ? FRAME_MANAGED : FRAME_NATIVE,
                              .application = text_starts_with(name, "Shop."),
                              .library = text_starts_with(name, "Npgsql.")};
        stack = tables_add_stack(tables, stack, tables_add_frame(tables, &frame));
    }
    uint32_t tid = (uint32_t)arrlenu(snapshot->threads) + 1;
    arrput(snapshot->threads,
           ((struct snapshot_thread){.tid = tid, .state = state, .wait = wait, .stack = stack}));
}

/* Ends the snapshot. */
static char *text_of(struct snapshot *snapshot, bool full)
{
    char *text;
    size_t size;
    FILE *out = open_memstream(&text, &size);
    snapshot_print(snapshot, (struct snapshot_style){.every_frame = full}, out);
    fclose(out);
    snapshot_deinit(snapshot);
    return text;
}

static void assert_holds(const char *text, const char *part)
{
    if (!strstr(text, part))
        fail_msg("expected\n%s\nin\n%s", part, text);
}

static size_t count_of(const char *text, const char *part)
{
    size_t count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

TEST(own_frames_and_their_callee_stay_and_idle_threads_are_counted)
{
    struct snapshot snapshot;
    snapshot_init(&snapshot);
    add_thread(&snapshot, STATE_BLOCKED, WAIT_WORK, START "System.Pool.Idle futex");
    add_thread(&snapshot, STATE_BLOCKED, WAIT_TASK, KESTREL "Shop.Get Shop.Load" WAIT);
    AUTO(heap_release) char *text = text_of(&snapshot, false);
    assert_holds(text, "\nThread 2: blocked on a task\n"
                       "      [2 frames in libc.so, System.dll]\n"
                       "      System.Task.Wait\n"
                       "    > Shop.Load\n"
                       "    > Shop.Get\n"
                       "      [4 frames in Microsoft.dll, System.dll and 1 more]\n"
                       "\nThreads not shown: 1 idle. --full lists");
}

TEST(a_running_thread_shows_its_leaf_and_its_innermost_package)
{
    struct snapshot snapshot;
    snapshot_init(&snapshot);
    add_thread(&snapshot, STATE_RUNNING, WAIT_UNKNOWN,
               KESTREL "Npgsql.Read System.A System.B System.C System.Copy memcpy");
    AUTO(heap_release) char *text = text_of(&snapshot, false);
    assert_holds(text, "      memcpy  (libc.so)\n      System.Copy\n      System.C\n"
                       "      [2 frames in System.dll]\n      Npgsql.Read\n");
}

TEST(stacks_that_differ_only_in_hidden_frames_are_one_group_with_no_count_of_frames)
{
    struct snapshot snapshot;
    snapshot_init(&snapshot);
    add_thread(&snapshot, STATE_BLOCKED, WAIT_TASK, KESTREL "Shop.Load" WAIT);
    add_thread(&snapshot, STATE_BLOCKED, WAIT_TASK, KESTREL "Microsoft.Filter Shop.Load" WAIT);
    AUTO(heap_release) char *text = text_of(&snapshot, false);
    assert_holds(text, "2 threads: 1, 2: blocked on a task\n      [frames in ");
}

static void add_many_stacks(struct snapshot *snapshot)
{
    snapshot_init(snapshot);
    for (int i = 0; i < 100; i++) {
        AUTO(heap_release) char *names = xasprintf(KESTREL "Shop.Job%d" WAIT, i);
        add_thread(snapshot, STATE_BLOCKED, WAIT_TASK, names);
    }
}

TEST(a_hundred_stacks_fit_a_screen_with_every_thread_shown_or_counted)
{
    struct snapshot snapshot;
    add_many_stacks(&snapshot);
    AUTO(heap_release) char *text = text_of(&snapshot, false);
    assert_in_range(count_of(text, "\n"), 25, 40);
    assert_holds(text, "Thread 5: blocked on a task, in Shop.Job4\n");
    AUTO(heap_release)
    char *rest = xasprintf("not shown: %zu blocked on a task.", 100 - count_of(text, "Shop.Job"));
    assert_holds(text, rest);

    add_many_stacks(&snapshot);
    AUTO(heap_release) char *full = text_of(&snapshot, true);
    assert_int_equal(count_of(full, "Microsoft.Kestrel.Serve"), 100);
}

TEST(a_thread_that_a_finding_names_is_shown_even_if_idle)
{
    struct snapshot snapshot;
    add_many_stacks(&snapshot);
    add_thread(&snapshot, STATE_BLOCKED, WAIT_WORK, START "Shop.Owner" WAIT);
    struct finding finding = {.kind = tables_add_string(&snapshot.tables, "lock-contention")};
    arrput(finding.threads, 101);
    arrput(snapshot.findings, finding);
    AUTO(heap_release) char *text = text_of(&snapshot, false);
    assert_holds(text, "\n\nThread 101: idle");
    assert_true(strstr(text, "Shop.Owner") < strstr(text, "Shop.Job"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(own_frames_and_their_callee_stay_and_idle_threads_are_counted),
        cmocka_unit_test(a_running_thread_shows_its_leaf_and_its_innermost_package),
        cmocka_unit_test(
            stacks_that_differ_only_in_hidden_frames_are_one_group_with_no_count_of_frames),
        cmocka_unit_test(a_hundred_stacks_fit_a_screen_with_every_thread_shown_or_counted),
        cmocka_unit_test(a_thread_that_a_finding_names_is_shown_even_if_idle),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
