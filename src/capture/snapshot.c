#include "capture/snapshot.h"

#include "base/alloc.h"

void snapshot_init(struct snapshot *snapshot)
{
    *snapshot = (struct snapshot){0};
    tables_init(&snapshot->tables);
}

void snapshot_deinit(struct snapshot *snapshot)
{
    ARRAY_EACH (finding, snapshot->findings)
        arrfree(finding->threads);
    arrfree(snapshot->findings);
    arrfree(snapshot->threads);
    arrfree(snapshot->notes);
    awaits_deinit(&snapshot->awaits);
    tables_deinit(&snapshot->tables);
}

static int by_tid(const void *left, const void *right)
{
    return ORDER(((const struct snapshot_thread *)left)->tid,
                 ((const struct snapshot_thread *)right)->tid);
}

void snapshot_sort_threads(struct snapshot *snapshot)
{
    ARRAY_SORT(snapshot->threads, by_tid);
}

const struct snapshot_thread *snapshot_thread(const struct snapshot *snapshot, uint32_t tid)
{
    return ARRAY_FIND(snapshot->threads, &(struct snapshot_thread){.tid = tid}, by_tid);
}

static void keep(struct sink *self, const struct record *record)
{
    struct snapshot *snapshot = ((struct snapshot_keeper *)self)->snapshot;
    if (record->type == RECORD_NOTE)
        arrput(snapshot->notes, record->note.text);
    else if (record->type == RECORD_FINDING)
        arrput(snapshot->findings, finding_copy(&record->finding));
}

struct snapshot_keeper snapshot_keeper_of(struct snapshot *snapshot)
{
    return (struct snapshot_keeper){{keep}, snapshot};
}
