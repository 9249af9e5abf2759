#include "watch/hooks.h"

#include "base/alloc.h"
#include "base/secrets.h"
#include "os/process.h"

enum { MOST_RUNNING = 16 };

bool hooks_run(struct hooks *hooks, const struct hook_facts *facts, struct error *err)
{
    if (!hooks->command)
        return true;
    if (arrlenu(hooks->running) == MOST_RUNNING)
        return error_set(err, "--exec was not run for %s: %d earlier runs have not ended",
                         facts->capture, MOST_RUNNING);
    AUTO(strings_release) char **environment = NULL;
    arrput(environment, xasprintf("CLRLENS_CAPTURE=%s", facts->capture));
    arrput(environment, xasprintf("CLRLENS_REPORT=%s", facts->report));
    AUTO(heap_release) char *trigger = secrets_masked_copy(facts->trigger);
    arrput(environment, xasprintf("CLRLENS_TRIGGER=%s", trigger));
    arrput(environment, xasprintf("CLRLENS_PID=%u", facts->pid));
    char *const command[] = {"/bin/sh", "-c", (char *)hooks->command, NULL};
    struct child child;
    if (!child_start_with(&child, command, &(struct child_setup){.environment = environment}, err))
        return error_wrap(err, "--exec failed");
    arrput(hooks->running, child);
    return true;
}

bool hooks_collect(struct hooks *hooks, struct error *err)
{
    for (size_t i = arrlenu(hooks->running); i-- > 0;) {
        struct child child = hooks->running[i];
        if (!child_has_ended(&child))
            continue;
        arrdel(hooks->running, i);
        if (!child.status)
            continue;
        AUTO(heap_release) char *end = child_describe_end(&child);
        return error_set(err, "--exec failed: the command %s", end);
    }
    return true;
}

void hooks_deinit(struct hooks *hooks)
{
    arrfree(hooks->running);
}
