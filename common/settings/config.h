/* A plug-in's configuration, in the XML of the CLR Instrumentation Engine. docs/plugins.md shows
 * one. */
#pragma once
#include <stddef.h>

#include "base/error.h"
#include "base/guid.h"

enum { CONFIG_LARGEST = 1 << 20 };

struct plugin_config {
    char *name, *path; /* `path` is that of its library */
    char guid[GUID_TEXT_SIZE];
    long priority;
    char **settings; /* a growing array: a name, its value, a name... */
};

/* Appends to a growing array, or on failure leaves it as it was. Takes `fd`, which may be -1 with
 * errno set; `path` is the file's, from which libraries are found. */
bool config_read(int fd, const char *path, struct plugin_config **plugins, struct error *err);

void configs_release(struct plugin_config **plugins);

/* The files that the variables with this prefix name, as a growing array of heap texts. */
char **config_paths(char *const *environment, size_t count, const char *prefix);
