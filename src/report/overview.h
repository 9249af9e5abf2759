/* What the page and the text both say about a capture as a whole. */
#pragma once
#include "capture/capture.h"

struct overview {
    uint64_t samples, running_samples;
    enum time_mode mode; /* the more telling one: wall time if next to nothing ran */
    char **warnings;     /* growing arrays of sentences: what is missing from the capture, */
    char **notes;        /* and what else its recorder had to say */
};

void overview_init(struct overview *overview, const struct capture *capture);
void overview_deinit(struct overview *overview);
