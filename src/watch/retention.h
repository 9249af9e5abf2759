/* Keeps a recorder's files in a folder under --max-disk, and out of the filesystem's reserve.
 *
 * An incident is a run of captures with the same cause, each soon after the one before. Its first
 * capture is never deleted, nor is one that the user asked for. The others make room for a new
 * capture, oldest first.
 *
 * A cause that comes back every hour would so fill the room for good, and the next crash would go
 * unsaved. Therefore, once half of the room is taken by what must stay, incidents no longer end:
 * only a new cause begins one. */
#pragma once
#include "os/output.h"
#include "watch/file_list.h"

/* Zero it, then set the first part. */
struct retention {
    uint64_t max_disk;
    uint64_t log_limit;       /* the part of it that is set aside for the recorder's log */
    uint64_t incident_gap_ns; /* a longer time between two captures ends an incident */
    bool expects_more;        /* one incident must then leave room for others */
    struct file_list list;

    /* From retention_begin to retention_end. */
    struct listed_file coming; /* the role and the incident of the capture that is written */
    char *const *in_use;
    size_t earlier_count; /* of the list's files, those that were there before it */
    uint64_t deleted_count, deleted_bytes;
    char *last_deleted;
    bool disk_was_short; /* it was the reserve that called for deleting, and not the cap */
};

/* A capture that is about to be written. */
struct new_capture {
    const struct output *output; /* open, and still empty */
    enum file_role role;         /* FILE_FIRST becomes FILE_REPEAT if its incident is under way */
    uint64_t incident;
    char *const *in_use; /* a growing array: the paths of files that must stay for now */
};

/* Call retention_end even if this fails. */
bool retention_begin(struct retention *retention, const struct new_capture *capture,
                     struct error *err);

/* How much the new files can take, once all is deleted that may be. */
uint64_t retention_room(const struct retention *retention);

/* The part of `room` that the new capture should keep to. */
uint64_t retention_share(const struct retention *retention, uint64_t room);

/* Says why there is no room for `bytes` in `output`. Returns false. */
bool retention_refuse(const struct retention *retention, const struct output *output,
                      uint64_t bytes, struct error *err);

/* Makes room for `bytes` in `output`, which is open and empty. Deletes nothing if that would not be
 * enough. */
bool retention_admit(struct retention *retention, const struct output *output, uint64_t bytes,
                     struct error *err);

/* Takes note of a file of the new capture, once it is published. */
void retention_add(struct retention *retention, const struct output *output);

/* Returns a heap text that says what was deleted, or NULL. */
char *retention_end(struct retention *retention);

void retention_deinit(struct retention *retention);
