/* Any text to be masked. UTF-8 and JSON must stay valid, and no text may hide a later secret. */
#include <jansson.h>
#include <string.h>

#include "base/text.h"
#include "fuzz.h"
#include "secrets/secrets.h"

static void check_spans(const uint8_t *data, size_t size)
{
    AUTO(array_release) struct secret_span *spans = secrets_find((const char *)data, size);
    size_t passed = 0;
    ARRAY_EACH (span, spans) {
        REQUIRE(passed <= span->start && span->start < span->end && span->end <= size);
        passed = span->end;
    }
}

static bool is_json(const char *text)
{
    json_auto_t *value = json_loads(text, JSON_DECODE_ANY | JSON_ALLOW_NUL, NULL);
    return value;
}

static void check_validity(const char *text)
{
    AUTO(heap_release) char *masked = secrets_masked_copy(text);
    AUTO(heap_release) char *repaired = xstrdup(masked);
    text_repair(repaired);
    REQUIRE(strcmp(masked, repaired) == 0);
    REQUIRE(!is_json(text) || is_json(masked));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    check_spans(data, size);
    AUTO(heap_release) char *text = fuzz_text(data, size);
    text_repair(text);
    check_validity(text);
    json_auto_t *string = json_string(text);
    AUTO(heap_release) char *quoted = json_dumps(string, JSON_ENCODE_ANY | JSON_ENSURE_ASCII);
    check_validity(quoted);

    /* The planted word depends on the input, so that the input cannot hold it. */
    unsigned long long word = hash_bytes(data, size) | 1ULL << 63;
    AUTO(heap_release) char *secret = xasprintf("%llx", word);
    AUTO(heap_release) char *planted = xasprintf("%s\npassword=%s", text, secret);
    AUTO(heap_release) char *masked = secrets_masked_copy(planted);
    REQUIRE(!strstr(masked, secret));
    return 0;
}
