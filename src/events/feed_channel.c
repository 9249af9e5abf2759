#include "events/feed_channel.h"

#include <stdarg.h>

#include "base/alloc.h"
#include "base/units.h"

#define BETWEEN_OVERFLOW_NOTES (10 * SECOND)

void feed_notice(struct feed_channel *channel, enum feed_notice notice, const char *format, ...)
{
    if (channel->notices & notice)
        return;
    channel->notices |= notice;
    free(channel->remark);
    va_list arguments;
    va_start(arguments, format);
    if (vasprintf(&channel->remark, format, arguments) < 0)
        out_of_memory();
    va_end(arguments);
    /* When all sessions fail, it is for one reason. */
    for (const struct feed_channel *other = channel - channel->session; other < channel; other++)
        if (other->remark && strcmp(other->remark, channel->remark) == 0)
            return;
    output_note(channel->channel.output, channel->remark);
}

void feed_note_overflow(struct feed_channel *own)
{
    uint64_t overflowed_at = own->channel.overflowed_at;
    if (overflowed_at <= own->overflow_noted_at + BETWEEN_OVERFLOW_NOTES)
        return;
    own->overflow_noted_at = overflowed_at;
    AUTO(heap_release)
    char *text = xasprintf("Some %s may be missing around here: the runtime's buffers were full, "
                           "and it does not count all that it drops while threads come and go.",
                           own->session == SESSION_ALLOC ? "allocations" : "exceptions and GCs");
    output_note(own->channel.output, text);
}
