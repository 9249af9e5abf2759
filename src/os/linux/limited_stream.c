#include "os/limited_stream.h"

#include "base/alloc.h"

static bool pass_on(struct limited_stream *stream, const char *bytes, size_t size)
{
    struct error *err = &stream->failure;
    if (size > stream->max_size - stream->size)
        return error_set(err,
                         "cannot write %s: it would take more than the limit of %s; a larger "
                         "--max-disk allows it",
                         stream->out->path, size_format(stream->max_size).text);
    stream->size += size;
    return output_may_grow(stream->out, size, NO_DISK_LIMIT, err) == GROWTH_ALLOWED &&
           output_write(stream->out, bytes, size, err);
}

static ssize_t write_limited(void *cookie, const char *bytes, size_t size)
{
    struct limited_stream *stream = cookie;
    bool written = !stream->failure.message[0] && pass_on(stream, bytes, size);
    return written ? (ssize_t)size : 0;
}

void limited_stream_open(struct limited_stream *stream, struct output *out, uint64_t max_size)
{
    *stream = (struct limited_stream){.out = out, .max_size = max_size};
    stream->file = fopencookie(stream, "w", (cookie_io_functions_t){.write = write_limited});
    if (!stream->file)
        out_of_memory();
}

bool limited_stream_finish(struct limited_stream *stream, struct error *err)
{
    file_release(&stream->file);
    if (stream->failure.message[0])
        return error_set(err, "%s", stream->failure.message);
    return output_publish(stream->out, err);
}
