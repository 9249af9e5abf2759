#include "watch/retention.h"

#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "os/clock.h"
#include "os/paths.h"

/* A file takes whole blocks, and a line of the list, which is there twice while it is rewritten. */
static uint64_t footprint(uint64_t size)
{
    enum { BLOCK = 4096, IN_LIST = 512 };
    return roundup(size, BLOCK) + IN_LIST;
}

static uint64_t minus(uint64_t total, uint64_t part)
{
    return total - MIN(part, total);
}

static bool may_delete(const struct retention *retention, const struct listed_file *file)
{
    bool is_new = (size_t)(file - retention->list.files) >= retention->earlier_count;
    if (!file->name || is_new || (file->role != FILE_REPEAT && file->role != FILE_ENDING))
        return false;
    ARRAY_EACH (path, retention->in_use)
        if (strcmp(path_file_name(*path), file->name) == 0)
            return false;
    return true;
}

/* What could be written without deleting anything, and how much deleting could add to that. The
 * first two can be negative: the cap may have been lowered, or others may have taken from the
 * reserve. */
struct room {
    double under_cap, on_disk;
    double deletable;
};

static struct room measure(const struct retention *retention)
{
    struct disk_space space = disk_space(retention->list.folder.fd);
    struct room room = {
        .under_cap = (double)retention->max_disk - (double)retention->log_limit,
        .on_disk = (double)space.room - (double)space.shortfall,
    };
    ARRAY_EACH (file, retention->list.files) {
        if (file->name && file->role != FILE_UNFINISHED)
            room.under_cap -= (double)footprint(file->size);
        if (may_delete(retention, file))
            room.deletable += (double)footprint(file->size);
    }
    return room;
}

/* Whether the files that must stay have taken more than is left for new ones. */
static bool is_half_full(const struct retention *retention)
{
    uint64_t kept = 0;
    ARRAY_EACH (file, retention->list.files)
        if (file->role == FILE_FIRST || file->role == FILE_REQUESTED)
            kept += footprint(file->size);
    return kept > retention_room(retention);
}

static void join_incident(struct retention *retention)
{
    struct listed_file *coming = &retention->coming;
    uint64_t gap_ns = is_half_full(retention) ? UINT64_MAX : retention->incident_gap_ns;
    ARRAY_EACH (file, retention->list.files) {
        /* A page alone does not stand for a capture that was moved away. */
        bool is_first = file->role == FILE_FIRST && text_ends_with(file->name, ".lens");
        if (is_first && file->incident == coming->incident &&
            minus(coming->last_seen_ns, file->last_seen_ns) <= gap_ns) {
            file->last_seen_ns = coming->last_seen_ns;
            coming->role = FILE_REPEAT;
        }
    }
}

bool retention_begin(struct retention *retention, const struct new_capture *capture,
                     struct error *err)
{
    AUTO(heap_release) char *folder = path_folder(capture->output->path);
    if (!file_list_open(&retention->list, folder, capture->output->file, err))
        return false;
    retention->coming = (struct listed_file){
        .role = capture->role, .incident = capture->incident, .last_seen_ns = clock_utc()};
    retention->in_use = capture->in_use;
    retention->earlier_count = arrlenu(retention->list.files);
    if (capture->role == FILE_FIRST)
        join_incident(retention);
    return true;
}

uint64_t retention_room(const struct retention *retention)
{
    struct room room = measure(retention);
    double bytes = MIN(room.under_cap, room.on_disk) + room.deletable;
    /* A capture and its page may each waste most of a block. */
    return minus((uint64_t)MAX(MIN(bytes, 0x1p62), 0), 2 * footprint(1));
}

uint64_t retention_share(const struct retention *retention, uint64_t room)
{
    return retention->expects_more && retention->coming.role == FILE_FIRST ? room / 2 : room;
}

bool retention_refuse(const struct retention *retention, const struct output *output,
                      uint64_t bytes, struct error *err)
{
    struct room room = measure(retention);
    struct disk_space space = disk_space(retention->list.folder.fd);
    if (room.on_disk < room.under_cap)
        return disk_refuse(&space, output->path, bytes, err);
    if (!retention->earlier_count)
        return error_set(err, "cannot write %s: it needs %s, and does not fit in --max-disk %s",
                         output->path, size_format(bytes).text,
                         size_format(retention->max_disk).text);
    return error_set(err,
                     "cannot write %s: --max-disk %s is taken up by captures that must stay (the "
                     "first of each incident, those that you saved, and those that --exec is "
                     "using); move some away, or give a larger --max-disk",
                     output->path, size_format(retention->max_disk).text);
}

static bool is_page_of(const char *name, const char *capture)
{
    AUTO(heap_release) char *page = capture ? path_with_extension(capture, ".html") : NULL;
    return page && strcmp(name, page) == 0;
}

/* A page follows its capture in the list, and goes with it. */
static void delete_oldest(struct retention *retention, double bytes)
{
    ARRAY_EACH (file, retention->list.files) {
        if (!may_delete(retention, file))
            continue;
        if (bytes <= 0 && !is_page_of(file->name, retention->last_deleted))
            return;
        AUTO(heap_release) char *name = xstrdup(file->name);
        if (!file_list_delete(&retention->list, file))
            continue;
        bytes -= (double)footprint(file->size);
        retention->deleted_bytes += file->size;
        if (is_page_of(name, retention->last_deleted))
            continue;
        retention->deleted_count++;
        free(retention->last_deleted);
        retention->last_deleted = xstrdup(name);
    }
}

bool retention_admit(struct retention *retention, const struct output *output, uint64_t bytes,
                     struct error *err)
{
    if (!output->temporary)
        return error_set(err, "cannot write %s: it is not a regular file", output->path);
    struct room room = measure(retention);
    double lacking = (double)footprint(bytes) - MIN(room.under_cap, room.on_disk);
    if (lacking > room.deletable)
        return retention_refuse(retention, output, bytes, err);
    retention->disk_was_short |= lacking > 0 && room.on_disk < room.under_cap;
    delete_oldest(retention, lacking);
    if ((double)footprint(bytes) > measure(retention).under_cap)
        return retention_refuse(retention, output, bytes, err);
    file_list_add(&retention->list, path_file_name(output->temporary),
                  (struct listed_file){.role = FILE_UNFINISHED});
    return output_may_grow(output, bytes, NO_DISK_LIMIT, err) == GROWTH_ALLOWED;
}

void retention_add(struct retention *retention, const struct output *output)
{
    file_list_add(&retention->list, path_file_name(output->path), retention->coming);
}

static char *describe_deletions(const struct retention *retention)
{
    AUTO(array_release) char *text = NULL;
    text_append(&text, "deleted %s", retention->last_deleted);
    if (retention->deleted_count > 1)
        text_append(&text, " and %" PRIu64 " more before it", retention->deleted_count - 1);
    text_append(&text, " (%s), ", size_format(retention->deleted_bytes).text);
    if (retention->disk_was_short)
        text_append(&text, "as the disk is nearly full");
    else
        text_append(&text, "to stay under --max-disk %s", size_format(retention->max_disk).text);
    return xasprintf("%s. The first capture of each incident is kept", text);
}

char *retention_end(struct retention *retention)
{
    file_list_close(&retention->list);
    char *notice = retention->last_deleted ? describe_deletions(retention) : NULL;
    free(retention->last_deleted);
    retention->last_deleted = NULL;
    retention->deleted_count = retention->deleted_bytes = 0;
    retention->disk_was_short = false;
    return notice;
}

void retention_deinit(struct retention *retention)
{
    file_list_deinit(&retention->list);
}
