/* What NAME.deps.json, which the SDK writes for each program, says of its assemblies. */
#pragma once
#include "base/intern.h"
#include "base/memory.h"

/* Whose code an assembly holds. Where two entries differ, the later value here counts. */
enum code_origin { ORIGIN_UNKNOWN, ORIGIN_FRAMEWORK, ORIGIN_LIBRARY, ORIGIN_APPLICATION };

/* The most text that one `struct deps` takes in, from all of its files. */
enum { DEPS_MOST_BYTES = 4 << 20 };

/* Zero it to start. */
struct deps {
    struct interner names; /* of files, without the last extension */
    uint8_t *origins;      /* by the name's id */
    uint64_t bytes_read;
};

/* Adds the file that lies at `address`. One that is damaged or too large adds nothing. */
void deps_add(struct deps *deps, struct memory *memory, uint64_t address, uint64_t size);

/* Adds the file that is bundled into an executable, if that is a single-file app. */
void deps_add_bundled(struct deps *deps, struct memory *executable);

enum code_origin deps_origin(const struct deps *deps, const char *assembly);
void deps_deinit(struct deps *deps);
