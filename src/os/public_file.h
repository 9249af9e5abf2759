/* Files that services of any user must be able to read: the policy, and the unpacked engine. */
#pragma once
#include <sys/types.h>

#include "os/output.h"

/* Makes one folder that all may read, whatever the umask. Says whether it did. */
bool public_folder_create(const char *folder);

struct folder_traits {
    bool is_in_memory, forbids_code;
    bool is_private; /* other users cannot enter it */
};

struct folder_traits public_folder_traits(const char *folder);

/* Keeps other edits of the file waiting, so that two at once both take effect. Makes its folder if
 * need be. Returns the descriptor that holds the lock, or -1. */
int public_file_lock(const char *path);

/* As output_publish, but durably, and readable by all. The file keeps the owner of the one that it
 * replaces. `owner` is set to that user, or to ours. */
bool public_file_publish(struct output *out, uid_t *owner, struct error *err);
