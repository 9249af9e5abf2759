/* A core file, through all that `stacks` does with one. */
#include "fuzz.h"
#include "report/snapshot_text.h"
#include "snapshot/dump_snapshot.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    AUTO(snapshot_deinit) struct snapshot snapshot;
    snapshot_init(&snapshot);
    struct error cause = {""};
    if (dump_snapshot_take(fuzz_file("core", data, size), NULL, false, &snapshot, &cause))
        snapshot_print(&snapshot, (struct snapshot_style){0}, stdout);
    else
        REQUIRE(*cause.message);
    return 0;
}
