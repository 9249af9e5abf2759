/* What the parts of a snapshot's text share. */
#pragma once
#include <stdio.h>

#include "capture/snapshot.h"

struct snapshot_style {
    bool colour;
    bool every_frame; /* otherwise only what matters is shown, and the rest is counted */
    bool is_partial;  /* the awaits are still being read, and may bring findings */
};

#define BOLD "\033[1m"
#define DIM "\033[2m"
#define RED "\033[1;31m"

struct printer {
    const struct snapshot *snapshot;
    const struct tables *tables;
    struct snapshot_style style;
    FILE *out;
};

/* Escapes the text. `colour` may be NULL. */
void print_line(const struct printer *printer, const char *colour, const char *text);
