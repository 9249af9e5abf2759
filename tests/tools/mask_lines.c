/* Copies its input with each line's secrets masked. bench/secrets.ts times it. */
#include "base/alloc.h"
#include "secrets/secrets.h"

int main(void)
{
    AUTO(heap_release) char *line = NULL;
    for (size_t room = 0; getline(&line, &room, stdin) > 0;) {
        AUTO(heap_release) char *masked = secrets_mask(line);
        fputs(masked ? masked : line, stdout);
    }
    return ferror(stdin) || fflush(stdout) != 0;
}
