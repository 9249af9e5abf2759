#pragma once
#include "capture/capture.h"

/* Keeps one record of each request, pair and GC pause that was told of more than once. */
void capture_merge_repeats(struct capture *capture);
