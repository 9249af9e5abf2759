#include "capture/capture_path.h"

#include <ctype.h>
#include <string.h>
#include <time.h>

#include "base/alloc.h"
#include "base/text.h"
#include "os/paths.h"
#include "os/process.h"

char *capture_path_choose(const char *folder, const char *subject, const char *previous)
{
    char name[48], date[32];
    snprintf(name, sizeof name, "%s", path_file_name(subject));
    for (char *letter = name; *letter; letter++)
        if (!isalnum((unsigned char)*letter))
            *letter = '_';
    strftime(date, sizeof date, "%Y%m%d-%H%M%S", localtime(&(time_t){time(NULL)}));
    const char *slash = folder ? "/" : "";
    AUTO(heap_release)
    char *stem =
        xasprintf("%s%s%s-%s-%d", folder ? folder : "", slash, name, date, process_own_id());
    char *path = xasprintf("%s.lens", stem);
    const char *last = previous && text_starts_with(previous, stem) ? previous : "";
    for (int copy = 2; path_exists(path) || strverscmp(path, last) <= 0; copy++) {
        free(path);
        path = xasprintf("%s_%d.lens", stem, copy);
    }
    return path;
}
