/* A report is the page, which is the same for every capture, and then the data as deflated base64.
 * No text from a capture is ever written as markup. */

#include "base/alloc.h"
#include "os/output.h"
#include "report/page_data.h"
#include "report/report.h"
#include "util/deflate.h"

/* scripts/build-page.js makes these from web/. The page ends inside the element for the data. */
extern const uint8_t packed_page[];
extern const size_t packed_page_size, page_size;

/* Higher levels take twice as long over samples, which hardly repeat, to save 3%. */
enum { COMPRESSION_LEVEL = 2 };

static void write_page(FILE *out)
{
    AUTO(heap_release) uint8_t *page = xrealloc(NULL, page_size);
    deflate_unpack(DEFLATE_ZLIB, packed_page, packed_page_size, page, page_size);
    fwrite(page, 1, page_size, out);
}

static void write_base64(const uint8_t *bytes, size_t size, FILE *out)
{
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    for (size_t at = 0; at < size; at += 3) {
        size_t taken = MIN(size - at, 3);
        uint32_t group = 0;
        for (size_t i = 0; i < taken; i++)
            group |= (uint32_t)bytes[at + i] << (16 - 8 * i);
        for (size_t i = 0; i < 4; i++)
            putc_unlocked(i <= taken ? digits[group >> (18 - 6 * i) & 63] : '=', out);
    }
}

static const char page_ending[] = "</script></body></html>\n";

uint8_t *report_pack(const struct capture *capture, const struct capture *baseline)
{
    AUTO(array_release) uint8_t *data = page_data_create(capture, baseline);
    return deflate_pack(DEFLATE_ZLIB, COMPRESSION_LEVEL, data);
}

uint64_t report_html_size(const uint8_t *packed)
{
    return page_size + 4 * howmany(arrlenu(packed), 3) + strlen(page_ending);
}

bool report_publish_html(const uint8_t *packed, struct output *out, struct error *err)
{
    if (output_may_grow(out, report_html_size(packed), NO_DISK_LIMIT, err) != GROWTH_ALLOWED)
        return false;
    write_page(out->file);
    write_base64(packed, arrlenu(packed), out->file);
    fputs(page_ending, out->file);
    return output_publish(out, err);
}

bool report_write_html(const struct capture *capture, const struct capture *baseline,
                       const char *path, struct error *err)
{
    AUTO(output_release) struct output out = {0};
    if (!output_open(&out, path, err))
        return false;
    AUTO(array_release) uint8_t *packed = report_pack(capture, baseline);
    return report_publish_html(packed, &out, err);
}
