#include "snapshot/snapshot_awaits.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "findings/await_verdicts.h"
#include "findings/detectors.h"

/* Objects that are being made while they are copied cost a few words in any busy heap. */
enum { NEGLIGIBLE_BYTES = 64 << 10 };

static void add_note(struct snapshot *snapshot, const struct await_watch *watch)
{
    const struct awaits *awaits = &snapshot->awaits;
    AUTO(array_release) char *text = NULL;
    if (*watch->failure.message && snapshot->is_of_dump)
        text_append(&text,
                    "The dump does not hold the heap, so awaits and requests are not shown.");
    else if (*watch->failure.message)
        text_append(&text, "Awaits and requests are not shown: %s.", watch->failure.message);
    else if (awaits->skipped_bytes > NEGLIGIBLE_BYTES)
        text_append(&text, "Awaits and requests may be missing: %s of the heap %s.",
                    size_format(awaits->skipped_bytes).text,
                    snapshot->is_of_dump ? "is not in the dump" : "changed too fast to be read");
    if (text)
        arrput(snapshot->notes, tables_add_string(&snapshot->tables, text));
}

static enum finding_kind kind_of(const struct snapshot *snapshot, const struct finding *finding)
{
    const char *name = tables_string(&snapshot->tables, finding->kind);
    return finding_kind_named(name, strlen(name));
}

static bool involves_task(const struct snapshot *snapshot, const struct verdict *verdict)
{
    ARRAY_EACH (tid, verdict->threads)
        if (awaits_task_wait(&snapshot->awaits, *tid))
            return true;
    return verdict->kind == FINDING_REQUEST_STALL;
}

/* Without the awaits, a deadlock through a task looked like contention for its lock. */
static void insert(struct snapshot *snapshot, const struct verdict *verdict)
{
    for (size_t i = arrlenu(snapshot->findings); i-- > 0;) {
        struct finding *known = &snapshot->findings[i];
        if (verdict->kind == FINDING_DEADLOCK &&
            kind_of(snapshot, known) == FINDING_LOCK_CONTENTION && known->threads &&
            has_thread(verdict->threads, known->threads[0])) {
            arrfree(known->threads);
            arrdel(snapshot->findings, i);
        }
    }
    size_t at = 0;
    while (at < arrlenu(snapshot->findings) &&
           kind_of(snapshot, &snapshot->findings[at]) <= verdict->kind)
        at++;
    struct finding finding =
        verdict_to_finding(verdict, finding_traits(verdict->kind)->name, &snapshot->tables);
    finding.pid = snapshot->process.pid;
    finding = finding_copy(&finding);
    arrins(snapshot->findings, at, finding);
}

/* The awaits have had their own second look, so these verdicts need no other. */
static void add_findings(struct snapshot *snapshot, struct view *view)
{
    AUTO(array_release) struct verdict *verdicts = NULL;
    ARRAY_EACH (finding, snapshot->findings)
        arrput(verdicts, (struct verdict){.kind = kind_of(snapshot, finding)});
    size_t known = arrlenu(verdicts);
    if (awaits_suspicion(&snapshot->awaits) != AWAITS_CALM)
        detect_locks(view, &(struct detector_state){0}, &verdicts);
    detect_context_deadlocks(view, &verdicts);
    detect_request_stalls(view, &verdicts);
    for (size_t i = known; i < arrlenu(verdicts); i++) {
        if (verdicts[i].kind != FINDING_LOCK_CONTENTION && involves_task(snapshot, &verdicts[i]))
            insert(snapshot, &verdicts[i]);
        verdict_deinit(&verdicts[i]);
    }
}

void snapshot_add_awaits(struct snapshot *snapshot, struct await_watch *watch, struct view *view)
{
    snapshot->awaits = watch->awaits;
    watch->awaits = (struct awaits){0};
    view->awaits = &snapshot->awaits;
    add_findings(snapshot, view);
    add_note(snapshot, watch);
}
