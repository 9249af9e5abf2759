#include "cli/capture_file.h"

#include "base/alloc.h"
#include "base/units.h"
#include "cli/cli.h"
#include "import/nettrace_file.h"
#include "nettrace/nettrace.h"
#include "os/mapped_file.h"

static bool read_contents(const uint8_t *data, size_t size, struct capture *capture,
                          struct error *err)
{
    if (lens_recognise(data, size))
        return lens_read(data, size, true, &capture->tables, &capture->sink, &capture->damage, err);
    if (nettrace_recognise(data, size))
        return nettrace_read(data, size, &capture->tables, &capture->sink, &capture->damage, err);
    return error_set(err, "it is not a clrlens capture, nor a .nettrace file");
}

static bool read_capture(const char *path, struct capture *capture, struct error *err)
{
    AUTO(mapped_file_release) struct mapped_file file = {0};
    return mapped_file_open(&file, path, err) && read_contents(file.data, file.size, capture, err);
}

bool capture_file_load(const char *path, struct capture *capture, struct error *err)
{
    if (!read_capture(path, capture, err))
        return error_wrap(err, "cannot read %s", path);
    capture_finish(capture);
    if (capture->damage.parts_skipped)
        warn_user("%s is damaged: skipped %u of its chunks", path, capture->damage.parts_skipped);
    if (capture->damage.cut)
        warn_user("%s is cut short: read its first %s", path,
                  duration_format(capture->duration_ns).text);
    return true;
}
