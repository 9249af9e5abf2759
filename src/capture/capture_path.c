#include "capture/capture_path.h"

#include <ctype.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"

char *capture_path_choose(const char *folder, const char *subject, const char *previous)
{
    char name[48], date[32];
    snprintf(name, sizeof name, "%s", path_file_name(subject));
    for (char *letter = name; *letter; letter++)
        if (!isalnum((unsigned char)*letter))
            *letter = '_';
    strftime(date, sizeof date, "%Y%m%d-%H%M%S", localtime(&(time_t){time(NULL)}));
    AUTO(heap_release)
    char *stem =
        xasprintf("%s%s%s-%s-%d", folder ? folder : "", folder ? "/" : "", name, date, getpid());
    char *path = xasprintf("%s.lens", stem);
    const char *last = previous && text_starts_with(previous, stem) ? previous : "";
    for (int copy = 2; access(path, F_OK) == 0 || strverscmp(path, last) <= 0; copy++) {
        free(path);
        path = xasprintf("%s_%d.lens", stem, copy);
    }
    return path;
}
