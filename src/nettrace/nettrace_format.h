/* What the nettrace decoder and the exporter share. The specifications are NetTraceFormat.md
 * (version 6) and NetTraceFormat_v5.md (4 and 5) in microsoft/perfview.
 *
 * Versions 4 and 5: the magic, NETTRACE_SERIALIZER, objects, and TAG_NULL. An object is
 *     BEGIN  BEGIN NULL version:4 oldest-reader:4 name-size:4 name END  contents  END
 * and, except for the first, its contents are  size:4, padding to 4 bytes, a block.
 * Version 3, called netperf, lacks the magic, and has only event blocks, which have no header.
 * Version 6: the magic, 0:4, major:4, minor:4, and blocks that each start with size:3 kind:1. */
#pragma once

#define NETTRACE_MAGIC "Nettrace"
#define NETTRACE_SERIALIZER "!FastSerialization.1"

enum { TAG_NULL = 1, TAG_BEGIN_VERSION_3 = 4, TAG_BEGIN = 5, TAG_END = 6 };

/* Numbered as in version 6. */
enum block_kind {
    BLOCK_END,
    BLOCK_TRACE,
    BLOCK_EVENTS,
    BLOCK_METADATA,
    BLOCK_SEQUENCE_POINT,
    BLOCK_STACKS,
    BLOCK_THREADS,
    BLOCK_REMOVE_THREADS,
    BLOCK_UNKNOWN = 255,
};

/* The object that holds such a block in versions 4 and 5. */
static inline const char *nettrace_object_name(enum block_kind kind)
{
    static const char *const names[] = {"",        "Trace",     "EventBlock", "MetadataBlock",
                                        "SPBlock", "StackBlock"};
    return names[kind];
}

enum { EVENT_BLOCK_HEADER_SIZE = 20, EVENT_BLOCK_COMPRESSED = 1 };

/* The first byte of a compressed event header: which fields differ from the previous event's. */
enum {
    HAS_TYPE = 1,
    HAS_SEQUENCE = 2,
    HAS_THREAD = 4,
    HAS_STACK = 8,
    HAS_ACTIVITY = 16, /* a label list in version 6 */
    HAS_RELATED_ACTIVITY = 32,
    IS_SORTED = 64,
    HAS_PAYLOAD_SIZE = 128,
};
