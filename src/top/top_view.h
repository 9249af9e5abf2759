/* The pages of `clrlens top`, and the keys that move between and within them. */
#pragma once
#include "top/activity.h"
#include "top/screen.h"
#include "top/top_awaits.h"

enum top_page { PAGE_THREADS, PAGE_THREAD, PAGE_METHODS, PAGE_FINDINGS, PAGE_AWAITS };
enum thread_order { BY_CPU, BY_STATE, BY_NAME, BY_TID, THREAD_ORDERS };

/* Zero it to start. */
struct top_view {
    enum top_page page;
    enum thread_order thread_order;
    bool methods_by_total;
    bool paused;
    struct top_awaits awaits;
    uint64_t silent_ns; /* how long no sample has come, if that is worth saying */

    uint32_t selected; /* a tid; until one is chosen 0, which stands for the first row */
    size_t first_row;  /* of the threads on the screen */
    size_t scroll;     /* of any other page */
    size_t page_rows;  /* how many of either were on the screen */
};

void top_view_key(struct top_view *view, const struct activity *activity, int key);
void top_view_draw(struct top_view *view, const struct activity *activity, struct screen *screen);
