#include "settings/policy.h"

#include <errno.h>
#include <string.h>

#include "base/alloc.h"
#include "base/guid.h"
#include "base/text.h"
#include "base/text_add.h"
#include "settings/lenient_json.h"
#include "settings/whole_file.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

enum { LARGEST = 1 << 20 };

static bool is_one_of(const char *key, const char *const *keys)
{
    while (*keys && strcmp(*keys, key) != 0)
        keys++;
    return *keys;
}

static bool check_field(const char *key, json_t *value, struct error *err)
{
    if (is_one_of(key,
                  (const char *[]){"always_check_signatures", "profilers_need_signatures", NULL}))
        return json_is_boolean(value) || error_set(err, "\"%s\" must be true or false", key);
    if (!is_one_of(key, (const char *[]){"allow", "block", "except", "keys", NULL}))
        return strcmp(key, "version") == 0 ||
               error_set(err, "\"%s\" is no field of a policy; they are in lower case", key);
    bool is_list = json_is_array(value);
    for (size_t i = 0; i < json_array_size(value); i++)
        is_list &= json_is_string(json_array_get(value, i));
    return is_list || error_set(err, "\"%s\" must be a list of strings", key);
}

static bool check(json_t *policy, struct error *err)
{
    json_int_t version = json_integer_value(json_object_get(policy, "version"));
    if (version > POLICY_VERSION)
        return error_set(err, "it has version %lld, which needs a newer clrlens", version);
    const char *key;
    json_t *value;
    json_object_foreach(policy, key, value) if (!check_field(key, value, err)) return false;
    return version == POLICY_VERSION ||
           error_set(err, "it must be an object with \"version\": %d", POLICY_VERSION);
}

/* Jansson passes over a zero byte that follows a number, but an edit would end the text there. */
static bool check_no_zero(const char *text, struct error *err)
{
    return !memchr(text, 0, arrlenu(text)) || error_set(err, "it holds a zero byte");
}

char *policy_read_text(const char *path, struct error *err)
{
    char *text = (char *)whole_file(path, LARGEST, err);
    if (!text && errno == ENOENT)
        text_append(&text, "{\n  \"version\": %d\n}\n", POLICY_VERSION);
    return text;
}

json_t *policy_parse(const char *text, struct error *err)
{
    size_t skipped = text_starts_with(text, BYTE_ORDER_MARK) ? strlen(BYTE_ORDER_MARK) : 0;
    AUTO(array_release) char *strict = NULL;
    text_add_part(&strict, text + skipped, arrlenu(text) - skipped);
    json_blank_comments(strict);
    json_blank_trailing_commas(strict);
    json_error_t cause;
    json_t *policy = json_loadb(strict, arrlenu(strict), JSON_REJECT_DUPLICATES, &cause);
    if (!policy)
        error_set(err, "it is not JSON in UTF-8: line %d: %s", cause.line, cause.text);
    else if (!check_no_zero(text, err) || !check(policy, err))
        json_decrefp(&policy);
    return policy;
}

json_t *policy_read(const char *path, struct error *err)
{
    AUTO(array_release) char *text = policy_read_text(path, err);
    return text ? policy_parse(text, err) : NULL;
}

int policy_find(const json_t *list, const char *client)
{
    struct guid wanted, listed;
    bool is_guid = guid_parse(client, &wanted);
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *entry = json_string_value(json_array_get(list, i));
        entry += strspn(entry, " \t");
        size_t length = strlen(entry);
        while (length && strchr(" \t", entry[length - 1]))
            length--;
        AUTO(heap_release) char *bare = xasprintf("%.*s", (int)length, entry);
        if (is_guid ? guid_parse(bare, &listed) && memcmp(&listed, &wanted, sizeof wanted) == 0
                    : strcasecmp(bare, client) == 0)
            return (int)i;
    }
    return -1;
}

static bool lists(const json_t *policy, const char *key, const char *const *names)
{
    for (; *names; names++)
        if (policy_find(json_object_get(policy, key), *names) >= 0)
            return true;
    return false;
}

bool policy_admits(const json_t *policy, const char *const *names)
{
    const char *const all[] = {"all", NULL};
    return !lists(policy, "block", names) &&
           (!lists(policy, "block", all) || lists(policy, "except", names)) &&
           (!json_object_get(policy, "allow") || lists(policy, "allow", names) ||
            lists(policy, "allow", all));
}
