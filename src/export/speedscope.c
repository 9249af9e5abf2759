/* speedscope's file format: shared frames, and a "sampled" profile for each thread. */
#include <inttypes.h>

#include "base/alloc.h"
#include "base/cursor.h"
#include "export/export.h"
#include "export/json.h"
#include "export/methods.h"
#include "os/process.h"

struct stretch {
    uint32_t node;
    uint64_t count;
};

static void write_frames(const struct method_stacks *methods, FILE *out)
{
    for (uint32_t method = 0; method < methods->names.count; method++) {
        uint32_t file = tables_frame(methods->tables, methods->frame_of[method]).file;
        fputs(method ? ",\n" : "\n", out);
        json_print(out, json_pack("{ss ss*}", "name", method_name(methods, method), "file",
                                  file ? tables_string(methods->tables, file) : NULL));
    }
}

static void add_stretch(struct stretch **stretches, struct stretch next)
{
    if (*stretches && arrlast(*stretches).node == next.node)
        arrlast(*stretches).count += next.count;
    else if (next.count)
        arrput(*stretches, next);
}

/* The thread's samples or allocations in time order, with equal neighbours joined. */
static struct stretch *stretches_of(const struct method_stacks *methods,
                                    const struct capture_thread *thread, enum time_mode mode)
{
    struct stretch *stretches = NULL;
    ARRAY_EACH (sample, thread->samples)
        add_stretch(&stretches,
                    (struct stretch){methods->node_of[sample->stack], sample_weight(sample, mode)});
    const struct allocation *allocations = counted_allocations(thread, mode);
    ARRAY_EACH (allocation, allocations)
        add_stretch(&stretches,
                    (struct stretch){methods->node_of[allocation->typed_stack], allocation->bytes});
    return stretches;
}

static char **spell_numbers(const struct method_stacks *methods)
{
    char **numbers = NULL;
    for (uint32_t method = 0; method < methods->names.count; method++)
        arrput(numbers, xasprintf("%u", method));
    return numbers;
}

/* `numbers` spells each method's index. */
static void write_samples(const struct method_stacks *methods, char *const *numbers,
                          const struct stretch *stretches, FILE *out)
{
    AUTO(array_release) uint32_t *path = NULL;
    AUTO(array_release) uint8_t *line = NULL;
    ARRAY_EACH (stretch, stretches) {
        if (ferror(out))
            return;
        method_path(methods, stretch->node, &path);
        ARRAY_CLEAR(line);
        while (arrlenu(path)) {
            const char *number = numbers[arrpop(path)];
            bytes_append(&line, number, strlen(number));
            arrput(line, arrlenu(path) ? ',' : ']');
        }
        fputs(stretch == stretches ? "\n[" : ",\n[", out);
        fwrite(line, 1, arrlenu(line), out);
    }
}

static uint64_t write_weights(const struct stretch *stretches, uint64_t scale, FILE *out)
{
    uint64_t total = 0;
    ARRAY_EACH (stretch, stretches) {
        fprintf(out, "%s%" PRIu64, stretch == stretches ? "" : ",", stretch->count * scale);
        total += stretch->count * scale;
    }
    return total;
}

static uint64_t running_samples(const struct capture_thread *thread)
{
    uint64_t count = 0;
    ARRAY_EACH (sample, thread->samples)
        count += sample_weight(sample, MODE_CPU);
    return count;
}

void export_speedscope(const struct capture *capture, enum time_mode mode, FILE *out)
{
    AUTO(method_stacks_deinit) struct method_stacks methods;
    method_stacks_init(&methods, &capture->tables);
    AUTO(strings_release) char **numbers = spell_numbers(&methods);

    fputs("{\"$schema\":\"https://www.speedscope.app/file-format-schema.json\","
          "\"exporter\":\"clrlens@" CLRLENS_VERSION "\",\"name\":",
          out);
    static const char *const measures[] = {
        [MODE_WALL] = "wall time", [MODE_CPU] = "CPU time", [MODE_ALLOC] = "allocations"};
    uint32_t name = capture->processes ? capture->processes->name : 0;
    json_print(out, json_sprintf("%s (%s)", tables_string(&capture->tables, name), measures[mode]));
    fputs(",\"shared\":{\"frames\":[", out);
    write_frames(&methods, out);
    fputs("]},\"profiles\":[", out);

    size_t written = 0, busiest = 0;
    uint64_t most_work = 0;
    bool in_bytes = mode == MODE_ALLOC;
    ARRAY_EACH (thread, capture->threads) {
        AUTO(array_release) struct stretch *stretches = stretches_of(&methods, thread, mode);
        if (!stretches)
            continue;
        AUTO(heap_release) char *title = thread_title(capture, thread);
        fprintf(out, "%s\n{\"type\":\"sampled\",\"unit\":\"%s\",\"name\":", written ? "," : "",
                in_bytes ? "bytes" : "nanoseconds");
        json_print(out, json_string(title));
        fputs(",\"samples\":[", out);
        write_samples(&methods, numbers, stretches, out);
        fputs("],\n\"weights\":[", out);
        uint64_t total = write_weights(stretches, in_bytes ? 1 : capture->info.interval_ns, out);
        fprintf(out, "],\"startValue\":0,\"endValue\":%" PRIu64 "}", total);
        uint64_t work = in_bytes ? total : running_samples(thread);
        if (work > most_work) {
            most_work = work;
            busiest = written;
        }
        written++;
    }
    fprintf(out, "],\"activeProfileIndex\":%zu}\n", busiest);
}

double export_speedscope_size(const struct capture *capture, enum time_mode mode)
{
    AUTO(method_stacks_deinit) struct method_stacks methods;
    method_stacks_init(&methods, &capture->tables);
    AUTO(strings_release) char **numbers = spell_numbers(&methods);
    AUTO(heap_release) double *lengths = method_path_lengths(&methods, numbers);
    double size = 0;
    ARRAY_EACH (thread, capture->threads) {
        AUTO(array_release) struct stretch *stretches = stretches_of(&methods, thread, mode);
        ARRAY_EACH (stretch, stretches)
            size += lengths[stretch->node];
    }
    return size;
}
