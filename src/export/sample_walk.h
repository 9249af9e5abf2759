/* Visits the samples of all threads one at a time, in time order, with their runs expanded. */
#pragma once
#include "capture/capture.h"

struct walked_sample {
    uint64_t time_ns;
    const struct sample *run;
    uint32_t thread; /* index in the capture's threads */
    uint32_t index;  /* within the run */
};

struct sample_walk {
    const struct capture *capture;
    enum time_mode mode;
    struct walked_sample *heap; /* each thread's next sample, the earliest first */
};

void sample_walk_init(struct sample_walk *walk, const struct capture *capture, enum time_mode mode);
void sample_walk_deinit(struct sample_walk *walk);

/* False after the last sample that the mode counts. */
bool sample_walk_next(struct sample_walk *walk, struct walked_sample *sample);
