/* The files that one recorder has written in a folder. The list is kept in that folder, as a line
 * of JSON for each file, so that it outlives the recorder. A file counts as the recorder's only
 * while its name, size, time of change and owner are all as they were. */
#pragma once
#include <stdint.h>
#include <stdio.h>

#include "os/own_folder.h"

enum file_role {
    FILE_FIRST,      /* of the first capture of an incident */
    FILE_REPEAT,     /* of a later one */
    FILE_REQUESTED,  /* of a capture that `save` or `stop` asked for */
    FILE_ENDING,     /* of the capture that a signal to the recorder leaves */
    FILE_UNFINISHED, /* a temporary file, which is deleted if its writer was killed */
};

struct listed_file {
    char *name; /* NULL once it is deleted */
    enum file_role role;
    uint64_t size, modified_ns;
    uint64_t incident;     /* equal for captures of the same cause */
    uint64_t last_seen_ns; /* since 1970: when that incident last gave a capture */
};

/* Zero it, then set `name`. */
struct file_list {
    char *name;                /* a heap text; NULL for a list that stays in memory */
    struct listed_file *files; /* a growing array, oldest first */

    /* While it is open. */
    struct own_folder folder;
    FILE *stored;
};

/* Reads the list, and forgets the files that are gone or changed. Until it is closed, other
 * recorders that share it wait. `sample` is as for own_folder_open. Close it even if this fails. */
bool file_list_open(struct file_list *list, const char *folder, FILE *sample, struct error *err);
void file_list_close(struct file_list *list);
void file_list_deinit(struct file_list *list);

/* Lists the file of that name as it is now. `file` gives its role and its incident. */
void file_list_add(struct file_list *list, const char *name, struct listed_file file);

bool file_list_delete(struct file_list *list, struct listed_file *file);
