#include "trigger/subjects.h"

#include "base/alloc.h"

struct subject *subjects_find(struct subject *subjects, uint32_t pid)
{
    ARRAY_EACH (subject, subjects)
        if (subject->process.pid == (pid_t)pid)
            return subject;
    return NULL;
}

static void note_recorded(struct subject **subjects, pid_t pid)
{
    struct subject *known = subjects_find(*subjects, (uint32_t)pid);
    struct subject added = {.recorded = true};
    if (known) {
        known->recorded = true;
    } else if (process_open(&added.process, pid)) {
        added.cpu_clock = cpu_clock_of(pid);
        arrput(*subjects, added);
    }
}

void subjects_follow(struct subject **subjects, const struct recorder *recorder)
{
    ARRAY_EACH (subject, *subjects)
        subject->recorded = false;
    ARRAY_EACH (process, recorder->processes)
        note_recorded(subjects, process->sampler->clr->target->pid);
    ARRAY_EACH (fallback, recorder->fallbacks)
        note_recorded(subjects, (*fallback)->process.pid);
    for (size_t i = arrlenu(*subjects); i-- > 0;) {
        if ((*subjects)[i].recorded)
            continue;
        process_close(&(*subjects)[i].process);
        arrdel(*subjects, i);
    }
}

void subjects_release(struct subject **subjects)
{
    ARRAY_EACH (subject, *subjects)
        process_close(&subject->process);
    arrfree(*subjects);
}
