/* Writes captures that no real process would give on demand, for the report's tests and benchmark.
 *
 *   made_up_capture FILE shop SECONDS PRICE_PERCENT   known totals, a deadlock, counters, a loss
 *   made_up_capture FILE incident SECONDS RATE        the same with RATE requests and exceptions
 *                                                     a second, other events, and a trigger
 *   made_up_capture FILE named TEXT                   both, briefly, with TEXT in every string
 *   made_up_capture FILE orders COUNT TEXT            COUNT requests that send 6 queries each
 *   made_up_capture FILE deep FRAMES THREADS          recursion, in many threads
 *   made_up_capture FILE load SECONDS THREADS CHANGING
 *
 * In `load`, CHANGING threads have another stack at nearly every sample, and the rest wake about
 * once a second. Samples are 10 ms apart. */
#include <jansson.h>
#include <math.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "capture/lens_writer.h"

#define INTERVAL (10 * MILLISECOND)
enum { PID = 100, TICKS_A_SECOND = 100 };

static struct tables tables;
static struct lens_writer writer;
static const char *suffix = "";

static uint32_t string(const char *text)
{
    AUTO(heap_release) char *whole = xasprintf("%s%s", text, suffix);
    return tables_add_string(&tables, whole);
}

/* Shop.* is the application, other names with a dot are the framework, and the rest are native. */
static uint32_t call(uint32_t caller, const char *name, uint32_t line)
{
    bool managed = strchr(name, '.'), own = text_starts_with(name, "Shop.");
    struct frame frame = {
        .name = string(name),
        .module = string(own       ? "Shop.dll"
                         : managed ? "System.Private.CoreLib.dll"
                                   : "libc.so.6"),
        .type_arguments = string(""),
        .method_arguments = string(""),
        .signature = string(managed ? "()" : ""),
        .file = string(own ? "src/Shop.cs" : ""),
        .line = own ? line : 0,
        .kind = managed ? FRAME_MANAGED : FRAME_NATIVE,
        .application = own,
    };
    return tables_add_stack(&tables, caller, tables_add_frame(&tables, &frame));
}

/* The names, from the root on, below a thread's start. */
static uint32_t stack_of(const char *names)
{
    AUTO(heap_release)
    char *path = xasprintf("clone start_thread System.Threading.Thread.StartCallback %s", names);
    uint32_t stack = 0;
    for (char *rest = path, *name; (name = strsep(&rest, " "));)
        stack = call(stack, name, (uint32_t)strlen(names));
    return stack;
}

static void put_thread(uint32_t tid, const char *name)
{
    SINK_PUT(&writer.sink, RECORD_THREAD, .thread = {PID, tid, string(name)});
}

static void put_samples(uint32_t tid, uint64_t tick, uint32_t count, uint32_t stack, uint32_t wait)
{
    if (!count)
        return;
    bool running = wait == WAIT_UNKNOWN;
    SINK_PUT(&writer.sink, RECORD_SAMPLE,
             .sample = {.time_ns = tick * INTERVAL,
                        .cpu_ns = running ? count * INTERVAL : 0,
                        .pid = PID,
                        .tid = tid,
                        .count = count,
                        .state = running ? STATE_RUNNING : STATE_BLOCKED,
                        .wait = wait,
                        .stack = stack});
}

static void begin_second(uint64_t second)
{
    lens_writer_flush(&writer);
    SINK_PUT(&writer.sink, RECORD_CAPTURE,
             .capture = {1800000000 * SECOND, INTERVAL, string("made up"), string("host"), 8});
    SINK_PUT(&writer.sink, RECORD_PROCESS,
             .process = {PID, string("Shop"), string("10.0.0"), string("dotnet Shop.dll"),
                         .sampler = string("perf")});
    for (uint64_t time = second * SECOND; time < (second + 1) * SECOND; time += SECOND / 4) {
        uint64_t end = time + SECOND / 4;
        double wave = sin((double)time / SECOND);
        SINK_PUT(&writer.sink, RECORD_COUNTER,
                 .counter = {end, 100 + 20 * wave, PID, .name = string(COUNTER_CPU)});
        SINK_PUT(&writer.sink, RECORD_COUNTER,
                 .counter = {end, 2e8 + 3e7 * wave, PID, .name = string(COUNTER_RSS)});
    }
    SINK_PUT(&writer.sink, RECORD_GC,
             .gc = {second * SECOND + SECOND / 2, 20 * MILLISECOND, .pid = PID});
}

static uint32_t idle_stack(void)
{
    return stack_of("System.Threading.ThreadPool.WaitForWork futex_wait");
}

/* `worker` always runs. `left` and `right` sleep for the first second, and then are deadlocked. */
static void write_shop(uint32_t seconds, uint32_t price_percent)
{
    const uint32_t price = stack_of("Shop.Orders.Serve Shop.Cart.Total Shop.Cart.Price");
    const uint32_t parse = stack_of("Shop.Orders.Serve Shop.Json.Parse Shop.Json.Parse "
                                    "System.String.Concat System.Buffer.Memmove memcpy");
    const uint32_t sleep = stack_of("Shop.Bank.Rest System.Threading.Thread.Sleep nanosleep");
    const uint32_t locked[] = {
        stack_of("Shop.Bank.Debit System.Threading.Monitor.Enter futex_wait"),
        stack_of("Shop.Bank.Credit System.Threading.Monitor.Enter futex_wait"),
    };
    const char *const names[] = {"worker", "left", "right", "pool"};
    for (uint64_t second = 0; second < seconds; second++) {
        uint64_t tick = second * TICKS_A_SECOND;
        begin_second(second);
        for (uint32_t i = 0; i < COUNT_OF(names); i++)
            put_thread(1 + i, names[i]);
        put_samples(1, tick, price_percent, price, WAIT_UNKNOWN);
        put_samples(1, tick + price_percent, 100 - price_percent, parse, WAIT_UNKNOWN);
        for (uint32_t i = 0; i < 2; i++)
            put_samples(2 + i, tick, TICKS_A_SECOND, second ? locked[i] : sleep,
                        second ? WAIT_LOCK : WAIT_SLEEP);
        put_samples(4, tick, TICKS_A_SECOND, idle_stack(), WAIT_WORK);
    }
    AUTO(array_release) uint32_t *tids = NULL;
    arrput(tids, 2);
    arrput(tids, 3);
    SINK_PUT(&writer.sink, RECORD_FINDING,
             .finding = {SECOND, (seconds - 1) * SECOND, PID, 1, string("deadlock"),
                         string("left and right wait for each other."),
                         string("left waits for a lock that right holds\n"
                                "right waits for a lock that left holds"),
                         string("Shop.Bank.Debit"), tids});
    SINK_PUT(&writer.sink, RECORD_LOST, .lost = {0, 3, PID, string("intervals")});
    SINK_PUT(&writer.sink, RECORD_NOTE, .note = {0, PID, string("This capture is made up.")});
}

static void put_traffic(uint32_t seconds, uint32_t rate)
{
    const uint32_t parse = stack_of("Shop.Orders.Serve Shop.Json.Parse");
    for (uint64_t i = 0; i < (uint64_t)seconds * rate; i++) {
        uint64_t time = i * SECOND / rate;
        SINK_PUT(&writer.sink, RECORD_REQUEST,
                 .request = {time, SECOND / rate / 2, 10 + i, PID, 1, string("GET"),
                             string("/cart"), .status = i == 3 ? 503 : 200});
        SINK_PUT(&writer.sink, RECORD_EXCEPTION,
                 .exception = {time, PID, 1,
                               string(i == 5 ? "System.IO.IOException" : "System.FormatException"),
                               string(i == 5 ? "the disk is gone" : "not a price"),
                               .stack = parse});
    }
}

/* A request begins on `left` after one second, and is stuck there when the trigger fires at 80%. */
static void write_incident(uint32_t seconds, uint32_t rate)
{
    const uint64_t fired = seconds * SECOND * 4 / 5;
    const uint32_t total = stack_of("Shop.Orders.Serve Shop.Cart.Total");
    write_shop(seconds, 75);
    put_traffic(seconds, rate);
    AUTO(heap_release) char *detail = xasprintf("POST%s /pay%s has run for long", suffix, suffix);
    json_auto_t *fields =
        json_pack("{ss si}", "item", tables_string(&tables, string("tea")), "count", 3);
    AUTO(heap_release) char *payload = json_dumps(fields, JSON_COMPACT);
    SINK_PUT(&writer.sink, RECORD_REQUEST,
             .request = {SECOND, (seconds - 1) * SECOND, 1, PID, 2, string("POST"), string("/pay"),
                         .unfinished = 1});
    SINK_PUT(&writer.sink, RECORD_TRIGGER,
             .trigger = {fired, PID, 2, string("request>2s"), tables_add_string(&tables, detail)});
    SINK_PUT(&writer.sink, RECORD_MARK, .mark = {SECOND / 2, 0, string("deploy 42")});
    SINK_PUT(
        &writer.sink, RECORD_GC,
        .gc = {495 * MILLISECOND, 25 * MILLISECOND, PID, 7, 2, string("induced"), .blocking = 1});
    SINK_PUT(&writer.sink, RECORD_EVENT,
             .event = {SECOND / 4, .pid = PID, .tid = 1, .provider = string("Shop-Orders"),
                       .name = string("Placed"), .level = LEVEL_INFORMATIONAL,
                       .payload = tables_add_string(&tables, payload), .stack = total});
    SINK_PUT(&writer.sink, RECORD_LOG,
             .log = {SECOND / 3, PID, 1, string("error"), string("Shop.Bank"),
                     string("declined\nby the bank"), total});
    for (uint32_t i = 0; i < 2 * seconds; i++)
        SINK_PUT(&writer.sink, RECORD_COUNTER,
                 .counter = {(i / 2 + 1) * SECOND, i, PID, string("Shop/queue"),
                             string(i % 2 ? "lane=fast" : "lane=slow"), .unit = string("orders")});
}

/* The requests take 1 to COUNT ms. The last has failed, and so has lost its route. */
static void write_orders(uint32_t count)
{
    write_shop(2, 75);
    const uint32_t sender = stack_of("Shop.Orders.Serve Shop.Orders.LoadLines");
    uint64_t id = 0;
    for (uint32_t i = 1; i <= count; i++) {
        AUTO(heap_release) char *path = xasprintf("/orders/n%u", i);
        struct request request = {i * MICROSECOND,
                                  i * MILLISECOND,
                                  ++id,
                                  PID,
                                  1,
                                  string("GET"),
                                  tables_add_string(&tables, path),
                                  .trace = {0xabc, i}};
        request.status = i < count ? 200 : 500;
        request.route = i < count ? string("/orders/{name}") : 0;
        SINK_PUT(&writer.sink, RECORD_REQUEST, .request = request);
        for (uint64_t step = request.duration_ns / 10, query = 0; query < 6; query++)
            SINK_PUT(&writer.sink, RECORD_OUTGOING,
                     .outgoing = {request.time_ns + query * step, step, ++id, request.id, PID, 1,
                                  OUTGOING_SQL, string("SELECT * FROM lines"), .stack = sender});
    }
}

static void write_deep(uint32_t frames, uint32_t threads)
{
    uint32_t stack = stack_of("Shop.Tree.Walk");
    for (uint32_t i = 0; i < frames; i++)
        stack = call(stack, "Shop.Tree.Descend", 1);
    stack = call(stack, "Shop.Tree.Bottom", 1);
    begin_second(0);
    for (uint32_t tid = 1; tid <= threads; tid++) {
        AUTO(heap_release) char *name = xasprintf("walker-%u", tid);
        put_thread(tid, name);
        put_samples(tid, 0, TICKS_A_SECOND, stack, tid == 1 ? WAIT_UNKNOWN : WAIT_SLEEP);
    }
}

/* From 0 up to `limit`, with Zipf's bias to the small ones. */
static uint32_t skewed(size_t limit)
{
    return (uint32_t)pow((double)limit + 1, drand48()) - 1;
}

/* 30,000 stacks, some 35 frames deep, over 5,000 methods. */
static uint32_t *make_up_stacks(void)
{
    enum { STACKS = 30000, METHODS = 5000, DEEPEST = 60 };
    uint32_t *stacks = NULL;
    AUTO(array_release) uint32_t *path = NULL;
    arrput(stacks, stack_of("Shop.Server.Serve"));
    while (arrlenu(stacks) < STACKS) {
        uint32_t stack = stacks[lrand48() % arrlenu(stacks)];
        tables_stack_frames(&tables, stack, &path);
        size_t depth = arrlenu(path);
        for (uint32_t up = skewed(depth - 4); up || depth > DEEPEST; up -= up > 0, depth--)
            stack = tables_stack(&tables, stack).caller;
        for (long down = 1 + lrand48() % (depth < 25 ? 20 : 10); down; down--) {
            long method = lrand48() % METHODS;
            AUTO(heap_release)
            char *name =
                xasprintf("%s.Area%ld.Component%ld.Operation%ld", method % 3 ? "System" : "Shop",
                          method % 20, method / 10, method);
            stack = call(stack, name, 10 + lrand48() % 4);
        }
        arrput(stacks, stack);
    }
    return stacks;
}

static void write_load(uint32_t seconds, uint32_t threads, uint32_t changing)
{
    AUTO(array_release) uint32_t *stacks = make_up_stacks();
    uint32_t idle = idle_stack();
    for (uint64_t second = 0; second < seconds; second++) {
        uint64_t tick = second * TICKS_A_SECOND;
        begin_second(second);
        for (uint32_t tid = 1; tid <= threads; tid++) {
            put_thread(tid, tid <= changing ? "busy" : "pool");
            uint32_t awake = tid <= changing ? TICKS_A_SECOND : 1;
            uint32_t asleep = lrand48() % (TICKS_A_SECOND - awake + 1);
            put_samples(tid, tick, asleep, idle, WAIT_WORK);
            for (uint32_t i = asleep; i < asleep + awake; i++)
                put_samples(tid, tick + i, 1, stacks[skewed(arrlenu(stacks))],
                            lrand48() % 8 ? WAIT_UNKNOWN : WAIT_LOCK);
            put_samples(tid, tick + asleep + awake, TICKS_A_SECOND - asleep - awake, idle,
                        WAIT_WORK);
        }
    }
}

int main(int argc, char **argv)
{
    AUTO(file_release) FILE *file = argc > 3 ? fopen(argv[1], "w") : NULL;
    if (!file)
        return 2;
    uint32_t numbers[3] = {0};
    for (int i = 3; i < MIN(argc, 6); i++)
        numbers[i - 3] = (uint32_t)strtoul(argv[i], NULL, 10);
    tables_init(&tables);
    lens_writer_init(&writer, &tables, file);
    if (strcmp(argv[2], "shop") == 0) {
        write_shop(numbers[0], numbers[1]);
    } else if (strcmp(argv[2], "incident") == 0) {
        write_incident(numbers[0], numbers[1]);
    } else if (strcmp(argv[2], "named") == 0) {
        suffix = argv[3];
        write_incident(2, 10);
    } else if (strcmp(argv[2], "orders") == 0 && argc > 4) {
        suffix = argv[4];
        write_orders(numbers[0]);
    } else if (strcmp(argv[2], "deep") == 0) {
        write_deep(numbers[0], numbers[1]);
    } else if (strcmp(argv[2], "load") == 0) {
        write_load(numbers[0], numbers[1], numbers[2]);
    } else {
        return 2;
    }
    SINK_PUT(&writer.sink, RECORD_END, .end = {.text = string("the time was up")});
    lens_writer_flush(&writer);
    lens_writer_deinit(&writer);
    tables_deinit(&tables);
    return fflush(file) != 0;
}
