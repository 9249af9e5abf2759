/* The one rule that tells the user's own projects from packages and from the framework. It serves
 * the sampler, the agent and traces alike; docs/names.md states it. */
#pragma once
#include "metadata/deps.h"
#include "metadata/metadata.h"

/* The way to a process's files. Both functions give a descriptor opened with O_PATH, or -1. */
struct process_files {
    int (*resolve)(const void *context, const char *path);
    int (*executable)(const void *context);
    const void *context;
};

/* What one process's files have said. Zero it, and set `files` if they can be reached. */
struct origins {
    struct process_files files;
    bool bundle_read;
    struct deps bundled;
    struct folder_deps *folders;
};

/* Never ORIGIN_UNKNOWN. `path` is as the process sees it, and NULL if the assembly has no file. */
enum code_origin origin_of_assembly(struct origins *origins, const char *path,
                                    struct metadata *metadata);

/* The same for a method in a trace, which gives the full name of its type, and of its module no
 * more than a path or a name, in Linux's or Windows' form. */
enum code_origin origin_of_method(struct origins *origins, const char *path, const char *type);

/* ORIGIN_APPLICATION for a shared library that no package brought. */
enum code_origin origin_of_native(struct origins *origins, const char *path);

void origins_deinit(struct origins *origins);
