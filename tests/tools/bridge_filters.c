/* bridge_filters SOURCE...: prints what clrlens asks of the DiagnosticSource bridge for these
 * values of --event, so that a benchmark can have dotnet-trace ask for the same. */
#include <stdio.h>

#include "base/alloc.h"
#include "events/diagnostic_filters.h"

int main(int argc, char **argv)
{
    AUTO(event_wants_deinit) struct event_wants wants = {0};
    struct error err;
    for (int i = 1; i < argc; i++)
        if (!event_wants_add(&wants, argv[i], &err))
            return 2;
    AUTO(heap_release) char *filters = diagnostic_filters(&wants);
    return fputs(filters, stdout) == EOF;
}
