/* A dump as a target. Its memory is what the dump holds and, behind that, the files that the
 * process had mapped. */
#pragma once
#include "target/dump_files.h"
#include "target/target.h"

struct dump {
    struct target target;
    struct core_file core;
    struct dump_files files;

    /* The rest is private to dump.c. */
    int fd;
    struct file_memory file;
    struct dump_memory {
        struct memory memory;
        struct dump *dump;
    } memory;
    struct cached_memory cache; /* of that */
    struct relocated_image *relocated;
    struct thread_ids *inner_ids; /* a hash map */
};

/* NULL on failure. `folders` is a growing array of further places where its files may be. Release
 * the result's `target`. */
struct dump *dump_open(const char *path, const char *const *folders, struct error *err);

/* A heap text that names a file which was not found, and says why; NULL if it was found. */
char *dump_describe_absent_file(const struct dump_file *file);
