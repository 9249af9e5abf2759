/* One session of a feed, with its bridge and with what the capture has been told about it. The
 * channels of a feed lie in one array, indexed by their sessions. */
#pragma once
#include "events/channel.h"
#include "events/feed_sessions.h"

/* What a capture is told only once. */
enum feed_notice {
    NOTICE_SHARED = 1,
    NOTICE_DISARMED = 2,
    NOTICE_TAKEN = 4,
    NOTICE_REFUSED_OTHER = 8,
    NOTICE_LIMIT = 16,
    NOTICE_FAILED = 32,
    NOTICE_UNANSWERED = 64,
    NOTICE_BLIND = 128,
};

struct feed_channel {
    struct channel channel;
    enum feed_session session;
    struct bridge bridge; /* used only by a session that has one */
    uint64_t lost_sent, reopen_at, overflow_noted_at;
    bool table_changed;
    unsigned notices; /* enum feed_notice */
    char *remark;     /* the latest of them */
};

#define EACH_CHANNEL(own, channels)                                                                \
    for (struct feed_channel *own = (channels); own < (channels) + SESSION_COUNT; own++)

/* Sends a note, unless the channel has had one of this kind. */
void feed_notice(struct feed_channel *channel, enum feed_notice notice, const char *format, ...)
    PRINTF(3, 4);

/* Notes that events may have been dropped without being counted, but not too often. */
void feed_note_overflow(struct feed_channel *own);
