/* Nettrace 4, as the runtime's sampler would have written it: sample events whose stacks are
 * addresses, then a rundown that names them. Each frame gets a made-up address range. */
#include <time.h>

#include "base/alloc.h"
#include "base/cursor.h"
#include "base/text.h"
#include "base/units.h"
#include "base/utf16.h"
#include "export/export.h"
#include "export/sample_walk.h"
#include "nettrace/nettrace_format.h"
#include "nettrace/runtime_events.h"

/* Readers take a time of 0 for "never", so the clock starts later. */
#define CLOCK_START SECOND
#define CODE_START UINT64_C(0x7f0000000000)

enum {
    CODE_SIZE = 16,
    BLOCK_FULL = 100 << 10,
    BLOCKS_PER_SEQUENCE_POINT = 32,
    DEEPEST_STACK = 8000, /* TraceEvent keeps a stack's size in 16 bits */
    WRITER_THREAD = 1,
    METHOD_JITTED = 8,
};

enum type { TYPE_SAMPLE = 1, TYPE_PROCESS, TYPE_METHOD, TYPE_MODULE };

struct writer {
    const struct tables *tables;
    FILE *out;
    uint64_t offset;
    uint8_t *events, *stacks, *payload; /* the open blocks, and the next event's payload */
    uint64_t first_time, last_time;     /* of the open event block */
    uint32_t sequence, blocks;
    struct interner stack_ids; /* the capture's stacks, defined since the last sequence point */
    uint32_t stacks_written;
};

static void emit(struct writer *writer, uint8_t *bytes)
{
    if (arrlenu(bytes))
        writer->offset += fwrite(bytes, 1, arrlenu(bytes), writer->out);
    ARRAY_CLEAR(bytes);
}

static void append_sized(uint8_t **bytes, const char *text)
{
    bytes_append_uint(bytes, strlen(text), 4);
    bytes_append(bytes, text, strlen(text));
}

/* Empties `head` and `body`, which together are the object's contents. */
static void write_object(struct writer *writer, enum block_kind kind, uint8_t *head, uint8_t *body)
{
    AUTO(array_release) uint8_t *frame = NULL;
    uint32_t version = kind == BLOCK_TRACE ? 4 : 2;
    bytes_append(&frame, (uint8_t[]){TAG_BEGIN, TAG_BEGIN, TAG_NULL}, 3);
    bytes_append_uint(&frame, version, 4);
    bytes_append_uint(&frame, version, 4);
    append_sized(&frame, nettrace_object_name(kind));
    arrput(frame, TAG_END);
    if (kind != BLOCK_TRACE) {
        bytes_append_uint(&frame, arrlenu(head) + arrlenu(body), 4);
        while ((writer->offset + arrlenu(frame)) % 4)
            arrput(frame, 0);
    }
    emit(writer, frame);
    emit(writer, head);
    emit(writer, body);
    arrput(frame, TAG_END);
    emit(writer, frame);
}

static void write_header(struct writer *writer, const struct capture *capture)
{
    AUTO(array_release) uint8_t *bytes = NULL;
    bytes_append(&bytes, NETTRACE_MAGIC, strlen(NETTRACE_MAGIC));
    append_sized(&bytes, NETTRACE_SERIALIZER);
    emit(writer, bytes);

    const struct capture_info *info = &capture->info;
    struct tm utc;
    gmtime_r(&(time_t){(time_t)(info->start_utc_ns / SECOND)}, &utc);
    int millisecond = (int)(info->start_utc_ns % SECOND / MILLISECOND);
    int16_t start[] = {utc.tm_year + 1900, utc.tm_mon + 1, utc.tm_wday, utc.tm_mday,
                       utc.tm_hour,        utc.tm_min,     utc.tm_sec,  millisecond};
    bytes_append(&bytes, start, sizeof start);
    bytes_append_uint(&bytes, CLOCK_START, 8);
    bytes_append_uint(&bytes, SECOND, 8);
    bytes_append_uint(&bytes, sizeof(uint64_t), 4);
    bytes_append_uint(&bytes, capture->processes ? capture->processes->pid : 0, 4);
    bytes_append_uint(&bytes, MAX(info->cpu_count, 1), 4);
    bytes_append_uint(&bytes, MIN(info->interval_ns, INT32_MAX), 4);
    write_object(writer, BLOCK_TRACE, bytes, NULL);
}

static void end_block(struct writer *writer, enum block_kind kind)
{
    AUTO(array_release) uint8_t *head = NULL;
    if (arrlenu(writer->stacks)) {
        bytes_append_uint(&head, writer->stacks_written + 1, 4);
        bytes_append_uint(&head, writer->stack_ids.count - writer->stacks_written, 4);
        write_object(writer, BLOCK_STACKS, head, writer->stacks);
        writer->stacks_written = writer->stack_ids.count;
    }
    if (!arrlenu(writer->events))
        return;
    bytes_append_uint(&head, EVENT_BLOCK_HEADER_SIZE, 2);
    bytes_append_uint(&head, EVENT_BLOCK_COMPRESSED, 2);
    bytes_append_uint(&head, writer->first_time, 8);
    bytes_append_uint(&head, writer->last_time, 8);
    write_object(writer, kind, head, writer->events);
}

/* Lets a reader hand on the events so far, and forget their stacks. */
static void write_sequence_point(struct writer *writer)
{
    AUTO(array_release) uint8_t *point = NULL;
    bytes_append_uint(&point, writer->last_time, 8);
    bytes_append_uint(&point, 0, 4);
    write_object(writer, BLOCK_SEQUENCE_POINT, point, NULL);
    interner_deinit(&writer->stack_ids);
    writer->stacks_written = 0;
}

/* Adds an event, or with type 0 a definition, that carries `payload` and empties it. */
static void add_event(struct writer *writer, uint32_t type, uint64_t time_ns, uint32_t tid,
                      uint32_t stack_id)
{
    uint8_t **events = &writer->events;
    uint64_t time = CLOCK_START + time_ns;
    bool first = !arrlenu(*events), numbered = first && type;
    time = MAX(time, writer->last_time);
    arrput(*events, HAS_TYPE | HAS_THREAD | HAS_STACK | HAS_PAYLOAD_SIZE | IS_SORTED |
                        (numbered ? HAS_SEQUENCE : 0));
    bytes_append_uleb(events, type);
    if (numbered) {
        bytes_append_uleb(events, writer->sequence);
        bytes_append_uleb(events, WRITER_THREAD);
        bytes_append_uleb(events, 0);
    }
    bytes_append_uleb(events, tid);
    bytes_append_uleb(events, stack_id);
    bytes_append_uleb(events, first ? time : time - writer->last_time);
    bytes_append_uleb(events, arrlenu(writer->payload));
    bytes_append(events, writer->payload, arrlenu(writer->payload));
    ARRAY_CLEAR(writer->payload);
    if (first)
        writer->first_time = time;
    writer->last_time = time;
    writer->sequence += type != 0;
    if (arrlenu(*events) + arrlenu(writer->stacks) < BLOCK_FULL)
        return;
    end_block(writer, BLOCK_EVENTS);
    if (++writer->blocks % BLOCKS_PER_SEQUENCE_POINT == 0)
        write_sequence_point(writer);
}

/* An event holds less than 64 KB, so a longer text is cut. */
static void put_text(struct writer *writer, const char *text, size_t size)
{
    AUTO(heap_release) char *part = xasprintf("%.*s", (int)MIN(size, 8000), text);
    bytes_append_utf16(&writer->payload, part);
}

static void put_string(struct writer *writer, const char *text)
{
    put_text(writer, text, strlen(text));
}

static void put_zeros(struct writer *writer, size_t count)
{
    memset(arraddnptr(writer->payload, count), 0, count);
}

static void define_type(struct writer *writer, enum type type, const char *provider, uint32_t id,
                        uint32_t version)
{
    bytes_append_uint(&writer->payload, type, 4);
    put_string(writer, provider);
    bytes_append_uint(&writer->payload, id, 4);
    put_string(writer, type == TYPE_PROCESS ? "ProcessInfo" : "");
    bytes_append_uint(&writer->payload, 0, 8); /* keywords */
    bytes_append_uint(&writer->payload, version, 4);
    bytes_append_uint(&writer->payload, LEVEL_INFORMATIONAL, 4);
    bytes_append_uint(&writer->payload, 0, 4); /* fields */
    add_event(writer, 0, 0, 0, 0);
}

/* One past the capture's frames stands for the root of a stack that had to be cut. */
static uint64_t frame_address(uint32_t frame)
{
    return CODE_START + (uint64_t)frame * CODE_SIZE;
}

static uint32_t define_stack(struct writer *writer, uint32_t stack)
{
    uint32_t known = writer->stack_ids.count;
    uint32_t index = interner_add(&writer->stack_ids, &stack);
    if (index < known)
        return index + 1;
    AUTO(array_release) uint32_t *frames = NULL;
    tables_stack_frames(writer->tables, stack, &frames);
    if (!frames)
        arrput(frames, 0);
    if (arrlenu(frames) > DEEPEST_STACK) {
        arrsetlen(frames, DEEPEST_STACK);
        arrlast(frames) = writer->tables->frames.count;
    }
    bytes_append_uint(&writer->stacks, arrlenu(frames) * sizeof(uint64_t), 4);
    ARRAY_EACH (frame, frames)
        bytes_append_uint(&writer->stacks, frame_address(*frame) + CODE_SIZE / 2, 8);
    return index + 1;
}

static void put_method(struct writer *writer, uint32_t id, uint32_t module, const char *name,
                       const char *signature)
{
    bytes_append_uint(&writer->payload, id + 1, 8);
    bytes_append_uint(&writer->payload, module + 1, 8);
    bytes_append_uint(&writer->payload, frame_address(id), 8);
    bytes_append_uint(&writer->payload, CODE_SIZE, 4);
    bytes_append_uint(&writer->payload, 0, 4); /* token */
    bytes_append_uint(&writer->payload, METHOD_JITTED, 4);
    /* Readers put a dot between the two parts. */
    const char *dot = strrchr(name, '.');
    if (dot && dot > name && dot[-1] == '.')
        dot--;
    put_text(writer, name, dot ? (size_t)(dot - name) : 0);
    put_string(writer, dot ? dot + 1 : name);
    put_string(writer, signature);
    put_zeros(writer, 2); /* the runtime's instance */
}

static void write_rundown(struct writer *writer, uint64_t time_ns, uint32_t tid)
{
    const struct tables *tables = writer->tables;
    AUTO(interner_deinit) struct interner modules = {.key_size = sizeof(uint32_t)};
    for (uint32_t id = 0; id <= tables->frames.count; id++) {
        bool is_cut = id == tables->frames.count;
        struct frame frame = tables_frame(tables, is_cut ? 0 : id);
        const char *label = is_cut ? FRAME_TRUNCATED : FRAME_UNKNOWN;
        /* Readers drop the return type, which we do not know. Native code has no signature. */
        AUTO(heap_release)
        char *signature = xasprintf("%s%s", frame.kind == FRAME_MANAGED ? "void  " : "",
                                    tables_string(tables, frame.signature));
        put_method(writer, id, interner_add(&modules, &frame.module),
                   frame.name ? tables_string(tables, frame.name) : label, signature);
        add_event(writer, TYPE_METHOD, time_ns, tid, 0);
    }
    for (uint32_t index = 0; index < modules.count; index++) {
        uint32_t name = *(const uint32_t *)interner_key(&modules, index);
        bytes_append_uint(&writer->payload, index + 1, 8);
        bytes_append_uint(&writer->payload, index + 1, 8); /* assembly */
        put_zeros(writer, 8);
        put_string(writer, name ? tables_string(tables, name) : FRAME_UNKNOWN);
        put_zeros(writer, 4); /* no native path; the runtime's instance */
        add_event(writer, TYPE_MODULE, time_ns, tid, 0);
    }
}

void export_nettrace(const struct capture *capture, enum time_mode mode, FILE *out)
{
    struct writer writer = {
        .tables = &capture->tables, .out = out, .stack_ids.key_size = sizeof(uint32_t)};
    write_header(&writer, capture);
    define_type(&writer, TYPE_SAMPLE, PROVIDER_SAMPLER, SAMPLER_SAMPLE, 0);
    define_type(&writer, TYPE_PROCESS, PROVIDER_EVENTPIPE, EVENTPIPE_PROCESS, 1);
    define_type(&writer, TYPE_METHOD, PROVIDER_RUNDOWN, RUNDOWN_METHOD, 1);
    define_type(&writer, TYPE_MODULE, PROVIDER_RUNDOWN, RUNDOWN_MODULE, 1);
    end_block(&writer, BLOCK_METADATA);

    struct process_info process =
        capture->processes ? *capture->processes : (struct process_info){0};
    put_string(&writer,
               tables_string(&capture->tables, process.command ? process.command : process.name));
    put_string(&writer, "Linux");
    put_string(&writer, "x64");
    add_event(&writer, TYPE_PROCESS, 0, process.pid, 0);

    AUTO(sample_walk_deinit) struct sample_walk walk;
    sample_walk_init(&walk, capture, mode);
    for (struct walked_sample sample; !ferror(out) && sample_walk_next(&walk, &sample);) {
        const struct sample *run = sample.run;
        bytes_append_uint(&writer.payload,
                          run->state == STATE_RUNNING ? PLACE_MANAGED : PLACE_NATIVE, 4);
        add_event(&writer, TYPE_SAMPLE, sample.time_ns, run->tid,
                  define_stack(&writer, run->stack));
    }
    write_rundown(&writer, capture->duration_ns, process.pid);
    end_block(&writer, BLOCK_EVENTS);
    write_sequence_point(&writer);
    fputc(TAG_NULL, out);
    arrfree(writer.events);
    arrfree(writer.stacks);
    arrfree(writer.payload);
}

double export_nettrace_size(const struct capture *capture, enum time_mode mode)
{
    /* Beside its thread's id, a sample has flags, a type, a stack, a time, a size and a payload. */
    enum { SMALLEST_SAMPLE = 5 + sizeof(uint32_t) };
    double size = 0;
    ARRAY_EACH (thread, capture->threads) {
        AUTO(array_release) uint8_t *tid = NULL;
        bytes_append_uleb(&tid, thread->info.tid);
        ARRAY_EACH (run, thread->samples)
            size += (double)(SMALLEST_SAMPLE + arrlenu(tid)) * sample_weight(run, mode);
    }
    return size;
}
