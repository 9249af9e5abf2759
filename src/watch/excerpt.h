/* As much of a saved ring as a report can show within a budget of memory: all of it if it fits, or
 * else the stretch around one moment, with fewer events the farther they are from it. */
#pragma once
#include "capture/capture.h"
#include "capture/origin.h"

/* A chunk in a file. */
struct chunk_place {
    uint64_t offset, size;
    uint64_t time_ns; /* when its records began */
};

/* Times are the recording's. */
struct excerpt {
    int file;
    const struct chunk_place *chunks; /* a growing array, oldest first, that is not empty */
    uint64_t budget;                  /* bytes, for the capture and for writing its report */
    uint64_t focus_ns;
    uint32_t focus_tid; /* what this thread did at that moment is always kept */

    /* These come in as the whole's, and go out as the excerpt's. */
    struct origin origin;
    uint64_t end_ns;

    uint64_t left_out; /* events within the excerpt's time */
};

/* Fills an initialised capture, but does not finish it. */
void excerpt_load(struct excerpt *excerpt, struct capture *capture);
