/* The requests and awaits that `top` shows. They are kept as text, and so outlast their tables. */
#pragma once
#include "recorder/await_watch.h"
#include "report/await_text.h"
#include "top/screen.h"

/* Zero it to start. */
struct top_awaits {
    struct await_line *lines;
    uint64_t time;   /* of the look; 0 until there has been one */
    uint64_t age_ns; /* as of the last refresh */
    size_t requests;
    struct error failure;
};

void top_awaits_deinit(struct top_awaits *shown);
void top_awaits_refresh(struct top_awaits *shown, const struct await_watch *watch,
                        const struct tables *tables);
void top_awaits_draw(const struct top_awaits *shown, struct screen *screen);
