/* smaps would say the same, but locks the address space while it counts a whole mapping, which
 * holds up a GC that wants more memory. pagemap lets go every 2 MB. It has 64 bits for each page.
 */
#include "os/resident.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/files.h"
#include "os/linux/process.h"

/* The shared page of zeros, which a mere read maps, is present but not exclusive. */
enum { PAGE_EXCLUSIVE_BIT = 56, ENTRIES_READ = 8192 };

/* Where there is no pagemap, all of it counts. */
static uint64_t count_pages(int pagemap, uint64_t start, uint64_t end)
{
    uint64_t page = (uint64_t)getpagesize(), bytes = 0, entries[ENTRIES_READ];
    while (start < end) {
        size_t wanted = MIN(howmany(end - start, page), ENTRIES_READ);
        size_t count = file_read_at(pagemap, start / page * sizeof *entries, entries,
                                    wanted * sizeof *entries) /
                       sizeof *entries;
        if (!count)
            return bytes + (end - start);
        for (size_t i = 0; i < count; i++)
            bytes += (entries[i] >> PAGE_EXCLUSIVE_BIT & 1) * page;
        start += count * page;
    }
    return bytes;
}

static uint64_t status_bytes(const struct process *process, const char *key)
{
    long kilobytes = process_status_number(process, key);
    return kilobytes < 0 ? 0 : (uint64_t)kilobytes * 1024;
}

struct resident_memory resident_memory_of(const struct process *process,
                                          const struct address_range *ranges)
{
    struct resident_memory memory = {process_resident_bytes(process),
                                     status_bytes(process, "RssAnon"), 0};
    if (!ranges)
        return memory;
    AUTO(fd_release) int pagemap = openat(process->folder, "pagemap", O_RDONLY | O_CLOEXEC);
    AUTO(array_release) char *maps = process_read_file(process, "maps");
    char *rest = maps;
    for (char *line; maps && (line = strtok_r(NULL, "\n", &rest));) {
        uint64_t start = strtoull(line, &line, 16), end = strtoull(line + (*line != 0), &line, 16);
        if (strncmp(line, " rw", 3) != 0)
            continue;
        ARRAY_EACH (range, ranges)
            if (range->start < end && range->end > start)
                memory.within +=
                    count_pages(pagemap, MAX(start, range->start), MIN(end, range->end));
    }
    return memory;
}
