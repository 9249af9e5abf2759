/* pprof's profile.proto, gzipped. Its string table is the capture's with our own words after it;
 * a frame's id, plus one, is that of its Location and of its Function. */
#include "base/alloc.h"
#include "base/cursor.h"
#include "export/export.h"
#include "util/deflate.h"

/* Field numbers, by message. */
enum {
    PROFILE_SAMPLE_TYPE = 1,
    PROFILE_SAMPLE,
    PROFILE_MAPPING,
    PROFILE_LOCATION,
    PROFILE_FUNCTION,
    PROFILE_STRING,
    PROFILE_TIME = 9,
    PROFILE_DURATION,
    PROFILE_PERIOD_TYPE,
    PROFILE_PERIOD,
};
enum { VALUE_TYPE = 1, VALUE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUE, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT, LABEL_NUMBER };
enum {
    MAPPING_ID = 1,
    MAPPING_FILE = 5,
    MAPPING_HAS_FUNCTIONS = 7,
    MAPPING_HAS_FILES,
    MAPPING_HAS_LINES
};
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_LINE = 4 };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_SYSTEM_NAME, FUNCTION_FILE };

struct pprof {
    const struct tables *tables;
    struct interner words;
    uint8_t *profile, *message, *inner; /* unwritten bytes at each depth of nesting */
};

static void put_number(uint8_t **message, unsigned field, uint64_t value)
{
    bytes_append_uleb(message, field << 3);
    bytes_append_uleb(message, value);
}

static void put_bytes(uint8_t **message, unsigned field, const void *data, size_t size)
{
    bytes_append_uleb(message, field << 3 | 2);
    bytes_append_uleb(message, size);
    bytes_append(message, data, size);
}

/* Empties `part`. */
static void put_part(uint8_t **message, unsigned field, uint8_t *part)
{
    put_bytes(message, field, part, arrlenu(part));
    ARRAY_CLEAR(part);
}

static void end_message(struct pprof *pprof, unsigned field)
{
    put_part(&pprof->profile, field, pprof->message);
}

static uint64_t word(struct pprof *pprof, const char *text)
{
    return pprof->tables->strings.count + interner_add(&pprof->words, text);
}

static void write_value_type(struct pprof *pprof, unsigned field, const char *type,
                             const char *unit)
{
    put_number(&pprof->message, VALUE_TYPE, word(pprof, type));
    put_number(&pprof->message, VALUE_UNIT, word(pprof, unit));
    end_message(pprof, field);
}

static void put_label(struct pprof *pprof, const char *key, unsigned field, uint64_t value)
{
    if (!value)
        return;
    put_number(&pprof->inner, LABEL_KEY, word(pprof, key));
    put_number(&pprof->inner, field, value);
    put_part(&pprof->message, SAMPLE_LABEL, pprof->inner);
}

struct sample_key {
    uint32_t stack, state, wait;
};

/* Leaves the message open for more labels. */
static void begin_sample(struct pprof *pprof, const struct thread_info *thread, uint32_t stack,
                         uint64_t count, uint64_t amount)
{
    do {
        struct stack_node node = tables_stack(pprof->tables, stack);
        bytes_append_uleb(&pprof->inner, node.frame + 1);
        stack = node.caller;
    } while (stack);
    put_part(&pprof->message, SAMPLE_LOCATIONS, pprof->inner);
    put_number(&pprof->message, SAMPLE_VALUE, count);
    put_number(&pprof->message, SAMPLE_VALUE, amount);
    put_label(pprof, "pid", LABEL_NUMBER, thread->pid);
    put_label(pprof, "tid", LABEL_NUMBER, thread->tid);
    put_label(pprof, "thread", LABEL_TEXT, thread->name);
}

static void write_sample(struct pprof *pprof, const struct thread_info *thread,
                         const struct sample_key *key, uint64_t count, uint64_t interval_ns)
{
    begin_sample(pprof, thread, key->stack, count, count * interval_ns);
    put_label(pprof, "state", LABEL_TEXT, word(pprof, thread_state_name(key->state)));
    put_label(pprof, "wait", LABEL_TEXT, key->wait ? word(pprof, wait_reason_name(key->wait)) : 0);
    end_message(pprof, PROFILE_SAMPLE);
}

static void write_thread(struct pprof *pprof, const struct capture_thread *thread,
                         enum time_mode mode, uint64_t interval_ns)
{
    AUTO(interner_deinit) struct interner keys = {.key_size = sizeof(struct sample_key)};
    AUTO(array_release) uint64_t *counts = NULL;
    ARRAY_EACH (sample, thread->samples) {
        struct sample_key key = {sample->stack, sample->state, sample->wait};
        uint32_t index = interner_add(&keys, &key);
        if (index == arrlenu(counts))
            arrput(counts, 0);
        counts[index] += sample_weight(sample, mode);
    }
    for (uint32_t index = 0; index < keys.count; index++)
        if (counts[index])
            write_sample(pprof, &thread->info, interner_key(&keys, index), counts[index],
                         interval_ns);
}

static void write_allocations(struct pprof *pprof, const struct capture_thread *thread)
{
    AUTO(interner_deinit) struct interner keys = {.key_size = 2 * sizeof(uint32_t)};
    AUTO(array_release) struct allocation *sums = NULL;
    ARRAY_EACH (allocation, thread->allocations) {
        uint32_t index =
            interner_add(&keys, (uint32_t[]){allocation->typed_stack, allocation->heap});
        if (index == arrlenu(sums)) {
            arrput(sums, *allocation);
            continue;
        }
        sums[index].objects += allocation->objects;
        sums[index].bytes += allocation->bytes;
    }
    ARRAY_EACH (sum, sums) {
        begin_sample(pprof, &thread->info, sum->typed_stack, sum->objects, sum->bytes);
        put_label(pprof, "type", LABEL_TEXT, sum->type);
        put_label(pprof, "heap", LABEL_TEXT, word(pprof, allocation_heap_name(sum->heap)));
        end_message(pprof, PROFILE_SAMPLE);
    }
}

static void write_allocation_profile(struct pprof *pprof, const struct capture *capture)
{
    write_value_type(pprof, PROFILE_SAMPLE_TYPE, "alloc_objects", "count");
    write_value_type(pprof, PROFILE_SAMPLE_TYPE, "alloc_space", "bytes");
    write_value_type(pprof, PROFILE_PERIOD_TYPE, "space", "bytes");
    put_number(&pprof->profile, PROFILE_PERIOD, BYTES_BETWEEN_ALLOCATION_SAMPLES);
    ARRAY_EACH (thread, capture->threads)
        write_allocations(pprof, thread);
}

struct heap_row {
    uint32_t pid, stack;
    uint64_t count, bytes;
};

/* A type's paths are its stacks. What they leave over has the type alone, as a stack of its own. */
static void add_heap_rows(const struct heap_summary *heap, const struct tables *from,
                          struct tables *tables, struct heap_row **rows)
{
    uint32_t pid = heap->totals.pid;
    bool is_live = heap->totals.flags & HEAP_HAS_ROOTS;
    struct type_rest {
        uint32_t key;
        uint64_t count, bytes;
    } *rests = NULL;
    ARRAY_EACH (type, heap->types)
        hmputs(rests, ((struct type_rest){type->name, is_live ? type->live_count : type->count,
                                          is_live ? type->live_bytes : type->bytes}));
    ARRAY_EACH (path, heap->paths) {
        struct type_rest *rest = hmgetp_null(rests, heap_path_type(from, path));
        if (!rest || path->count > rest->count || path->bytes > rest->bytes)
            continue;
        rest->count -= path->count;
        rest->bytes -= path->bytes;
        struct heap_row row = {pid, tables_copy_stack(tables, from, path->steps), path->count,
                               path->bytes};
        arrput(*rows, row);
    }
    for (ptrdiff_t i = 0; i < hmlen(rests); i++) {
        if (!rests[i].count)
            continue;
        uint32_t frame = tables_add_label(tables, tables_string(from, rests[i].key));
        struct heap_row row = {pid, tables_add_stack(tables, 0, frame), rests[i].count,
                               rests[i].bytes};
        arrput(*rows, row);
    }
    hmfree(rests);
}

/* `tables` become the profile's. They must be whole before its first word is added. */
static void write_heap_profile(struct pprof *pprof, const struct capture *capture,
                               struct tables *tables)
{
    AUTO(array_release) struct heap_row *rows = NULL;
    ARRAY_EACH (heap, capture->heaps)
        add_heap_rows(heap, &capture->tables, tables, &rows);
    pprof->tables = tables;
    write_value_type(pprof, PROFILE_SAMPLE_TYPE, "inuse_objects", "count");
    write_value_type(pprof, PROFILE_SAMPLE_TYPE, "inuse_space", "bytes");
    ARRAY_EACH (row, rows) {
        begin_sample(pprof, &(struct thread_info){.pid = row->pid}, row->stack, row->count,
                     row->bytes);
        end_message(pprof, PROFILE_SAMPLE);
    }
}

static void write_time_profile(struct pprof *pprof, const struct capture *capture,
                               enum time_mode mode)
{
    const char *time = mode == MODE_CPU ? "cpu" : "wall";
    write_value_type(pprof, PROFILE_SAMPLE_TYPE, "samples", "count");
    write_value_type(pprof, PROFILE_SAMPLE_TYPE, time, "nanoseconds");
    write_value_type(pprof, PROFILE_PERIOD_TYPE, time, "nanoseconds");
    put_number(&pprof->profile, PROFILE_PERIOD, capture->info.interval_ns);
    ARRAY_EACH (thread, capture->threads)
        write_thread(pprof, thread, mode, capture->info.interval_ns);
}

static void write_mapping(struct pprof *pprof, uint64_t id, uint32_t module)
{
    put_number(&pprof->message, MAPPING_ID, id);
    put_number(&pprof->message, MAPPING_FILE, module);
    put_number(&pprof->message, MAPPING_HAS_FUNCTIONS, true);
    put_number(&pprof->message, MAPPING_HAS_FILES, true);
    put_number(&pprof->message, MAPPING_HAS_LINES, true);
    end_message(pprof, PROFILE_MAPPING);
}

static void write_frames(struct pprof *pprof, uint32_t program)
{
    /* pprof takes the first mapping for the program. */
    AUTO(interner_deinit) struct interner modules = {.key_size = sizeof(uint32_t)};
    interner_add(&modules, &program);
    for (uint32_t id = 0; id < pprof->tables->frames.count; id++) {
        struct frame frame = tables_frame(pprof->tables, id);
        put_number(&pprof->message, FUNCTION_ID, id + 1);
        put_number(&pprof->message, FUNCTION_NAME,
                   frame.name ? frame.name : word(pprof, FRAME_UNKNOWN));
        /* Were the two names equal, pprof would "demangle" away all that is in brackets. */
        put_number(&pprof->message, FUNCTION_SYSTEM_NAME, frame.metadata_name);
        put_number(&pprof->message, FUNCTION_FILE, frame.file);
        end_message(pprof, PROFILE_FUNCTION);

        put_number(&pprof->inner, LINE_FUNCTION, id + 1);
        put_number(&pprof->inner, LINE_NUMBER, frame.line);
        put_number(&pprof->message, LOCATION_ID, id + 1);
        put_number(&pprof->message, LOCATION_MAPPING, interner_add(&modules, &frame.module) + 1);
        put_part(&pprof->message, LOCATION_LINE, pprof->inner);
        end_message(pprof, PROFILE_LOCATION);
    }
    for (uint32_t index = 0; index < modules.count; index++)
        write_mapping(pprof, index + 1, *(const uint32_t *)interner_key(&modules, index));
}

static void write_strings(struct pprof *pprof, const struct interner *strings)
{
    for (uint32_t id = 0; id < strings->count; id++) {
        const char *text = interner_key(strings, id);
        bytes_append(&pprof->message, text, strlen(text));
        end_message(pprof, PROFILE_STRING);
    }
}

void export_pprof(const struct capture *capture, enum time_mode mode, FILE *out)
{
    struct pprof pprof = {.tables = &capture->tables};
    uint32_t program = capture->processes ? capture->processes->name : 0;
    AUTO(tables_deinit) struct tables heap_tables;
    tables_init(&heap_tables);
    if (mode == MODE_HEAP) {
        program = tables_add_string(&heap_tables, tables_string(&capture->tables, program));
        write_heap_profile(&pprof, capture, &heap_tables);
    } else if (mode == MODE_ALLOC) {
        write_allocation_profile(&pprof, capture);
    } else {
        write_time_profile(&pprof, capture, mode);
    }
    put_number(&pprof.profile, PROFILE_TIME, capture->info.start_utc_ns);
    put_number(&pprof.profile, PROFILE_DURATION, capture->duration_ns);
    write_frames(&pprof, program);
    write_strings(&pprof, &pprof.tables->strings);
    write_strings(&pprof, &pprof.words);
    AUTO(array_release) uint8_t *packed = deflate_pack(DEFLATE_GZIP, 1, pprof.profile);
    fwrite(packed, 1, arrlenu(packed), out);

    interner_deinit(&pprof.words);
    arrfree(pprof.profile);
    arrfree(pprof.message);
    arrfree(pprof.inner);
}

/* Each thread lists each of its stacks, with at least a byte for a frame. */
double export_pprof_size(const struct capture *capture, enum time_mode mode)
{
    struct stack_use {
        uint32_t depth;
        const struct capture_thread *counted_for;
    };
    const struct tables *tables = &capture->tables;
    AUTO(heap_release) struct stack_use *stacks = xcalloc(tables->stacks.count, sizeof *stacks);
    for (uint32_t stack = 1; stack < tables->stacks.count; stack++)
        stacks[stack].depth = stacks[tables_stack(tables, stack).caller].depth + 1;
    double size = 0;
    ARRAY_EACH (thread, capture->threads) {
        ARRAY_EACH (sample, thread->samples) {
            struct stack_use *use = &stacks[sample->stack];
            if (!sample_weight(sample, mode) || use->counted_for == thread)
                continue;
            use->counted_for = thread;
            size += use->depth;
        }
        const struct allocation *allocations = counted_allocations(thread, mode);
        ARRAY_EACH (allocation, allocations) {
            struct stack_use *use = &stacks[allocation->typed_stack];
            size += use->counted_for == thread ? 0 : use->depth;
            use->counted_for = thread;
        }
    }
    return size;
}
