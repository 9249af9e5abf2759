#include "capture/continuation.h"

#include <string.h>

#include "base/text.h"

/* The JIT may inline either of the two, but rarely both. */
bool resumes_await(const char *frame_name)
{
    if (text_starts_with(frame_name, "System.Runtime.CompilerServices."))
        return strstr(frame_name, "StateMachineBox.") != NULL &&
               (text_ends_with(frame_name, ".MoveNext") ||
                text_ends_with(frame_name, ".ExecutionContextCallback"));
    return strcmp(frame_name, "System.Threading.Tasks.Task.RunContinuations") == 0;
}
