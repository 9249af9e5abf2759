#include "trigger/latch.h"

#include "base/alloc.h"
#include "base/text.h"

static bool accepts(struct trigger_listener *self, enum trigger_kind kind, uint64_t time_ns)
{
    (void)kind;
    (void)time_ns;
    const struct latch *latch = (struct latch *)self;
    return !latch->ignores_hits && !latch_has_fired(latch);
}

static void fire(struct trigger_listener *self, const struct trigger_hit *hit)
{
    if (!hit->trigger->unasked)
        ((struct latch *)self)->hit = *hit;
}

bool latch_init(struct latch *latch, const struct trigger *parsed, uint64_t hold_ns,
                struct recorder *recorder, struct error *err)
{
    *latch = (struct latch){.listener = {accepts, fire}};
    return triggers_init(&latch->triggers, parsed, hold_ns, recorder, &latch->listener, err);
}

void latch_deinit(struct latch *latch)
{
    triggers_deinit(&latch->triggers);
}

void latch_take(struct latch *latch, const struct record *record)
{
    if (latch->triggers.all && record->type != RECORD_SAMPLE)
        latch->triggers.sink.put(&latch->triggers.sink, record);
}

void latch_poll(struct latch *latch)
{
    triggers_poll(&latch->triggers);
}

char *latch_describe(const struct latch *latch)
{
    char *text = NULL;
    ARRAY_EACH (armed, latch->triggers.all)
        text_append(&text, "%s'%s'", text ? " or " : "", armed->trigger->text);
    return text;
}
