#include "top/top_awaits.h"

#include "base/alloc.h"
#include "os/clock.h"

void top_awaits_deinit(struct top_awaits *shown)
{
    await_lines_release(&shown->lines);
}

void top_awaits_refresh(struct top_awaits *shown, const struct await_watch *watch,
                        const struct tables *tables)
{
    const struct awaits *awaits = &watch->awaits;
    shown->failure = watch->failure;
    if (awaits->time && watch->walk_ended != shown->time) {
        await_lines_release(&shown->lines);
        shown->lines = await_lines(awaits, tables, AWAITS_EVERY_CHAIN);
        shown->time = watch->walk_ended;
        shown->requests = arrlenu(awaits->requests);
    }
    shown->age_ns = clock_now() - shown->time;
}

void top_awaits_draw(const struct top_awaits *shown, struct screen *screen)
{
    static const enum style styles[] = {[LINE_HEADING] = STYLE_STRONG,
                                        [LINE_OWN] = STYLE_STRONG,
                                        [LINE_PLAIN] = STYLE_PLAIN,
                                        [LINE_FAINT] = STYLE_FAINT};
    screen_line(screen, STYLE_PLAIN, "%s", "");
    if (*shown->failure.message)
        screen_line(screen, STYLE_ALARM, "The heap cannot be read: %s.", shown->failure.message);
    else if (!shown->time)
        screen_line(screen, STYLE_FAINT, "The heap has not been read yet.");
    else
        screen_line(screen, STYLE_HEADING, "REQUESTS AND AWAITS, as of %u s ago%s",
                    (unsigned)(shown->age_ns / SECOND), shown->lines ? "" : ": none");
    ARRAY_EACH (line, shown->lines)
        screen_line(screen, styles[line->weight], "%s", line->text ? line->text : "");
}
