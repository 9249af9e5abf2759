#include "util/route_text.h"

#include <ctype.h>
#include <strings.h>

#include "base/text.h"
#include "base/text_add.h"

enum { MOST_VALUES = 16 };

struct route_value {
    const char *name, *text;
    const char *place; /* in the path, or NULL */
};

/* These choose the code that runs, so they belong to the route. */
static bool names_code(const char *name)
{
    static const char *const names[] = {"controller", "action", "area", "page", "handler"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcasecmp(name, names[i]) == 0)
            return true;
    return false;
}

/* Cuts `list` into its names and texts. */
static size_t split_values(char *list, struct route_value values[MOST_VALUES])
{
    size_t count = 0;
    if (*list != '[' || !text_ends_with(list, "]"))
        return 0;
    list[strlen(list) - 1] = 0;
    for (char *item = list + 1, *next; item && count < MOST_VALUES; item = next) {
        next = strstr(item, "],[");
        if (next) {
            *next = 0;
            next += strlen("],[");
        }
        char *comma = strstr(item, ", ");
        if (!comma)
            continue;
        *comma = 0;
        if (comma[2] && !names_code(item))
            values[count++] = (struct route_value){item, comma + 2, NULL};
    }
    return count;
}

static bool is_edge(char character, bool of_segment)
{
    return of_segment ? !character || character == '/' : !isalnum((unsigned char)character);
}

static bool is_taken(const struct route_value *values, size_t count, const char *from,
                     const char *to)
{
    for (const struct route_value *value = values; value < values + count; value++)
        if (value->place && from < value->place + strlen(value->text) && to > value->place)
            return true;
    return false;
}

/* The last place that holds the text, as whole segments or else as whole words. */
static const char *find_place(const char *path, const char *text, bool of_segment,
                              const struct route_value *values, size_t count)
{
    const char *place = NULL;
    for (const char *at = strstr(path, text); at; at = strstr(at + 1, text)) {
        const char *end = at + strlen(text);
        if (at > path && is_edge(at[-1], of_segment) && is_edge(*end, of_segment) &&
            !is_taken(values, count, at, end))
            place = at;
    }
    return place;
}

char *route_from_values(const char *path, const char *list)
{
    AUTO(heap_release) char *copy = xstrdup(list);
    struct route_value values[MOST_VALUES];
    size_t count = split_values(copy, values);
    for (size_t i = count; i-- > 0;) {
        const char *place = find_place(path, values[i].text, true, values, count);
        values[i].place = place ? place : find_place(path, values[i].text, false, values, count);
    }
    AUTO(array_release) char *route = NULL;
    text_add(&route, "");
    for (const char *at = path; *at;) {
        const struct route_value *value = values;
        while (value < values + count && value->place != at)
            value++;
        if (value < values + count) {
            text_append(&route, "{%s}", value->name);
            at += strlen(value->text);
        } else {
            text_add_part(&route, at++, 1);
        }
    }
    return xstrdup(route);
}

static bool is_id(const char *segment, size_t length)
{
    enum { SHORTEST_HASH = 16 };
    const char *characters = length < SHORTEST_HASH ? "0123456789" : "0123456789abcdefABCDEF-";
    return length && strspn(segment, characters) == length;
}

char *route_guessed(const char *path)
{
    AUTO(array_release) char *route = NULL;
    text_add(&route, "");
    for (const char *at = path; *at;) {
        size_t length = MAX(strcspn(at, "/"), 1);
        if (is_id(at, length))
            text_add(&route, "{id}");
        else
            text_add_part(&route, at, length);
        at += length;
    }
    return xstrdup(route);
}

bool route_matches(const char *route, const char *path)
{
    for (;; route++, path++) {
        size_t own = strcspn(route, "/"), other = strcspn(path, "/");
        bool is_value = other && memchr(route, '{', own);
        if (!is_value && (own != other || strncasecmp(route, path, own) != 0))
            return false;
        route += own;
        path += other;
        if (!*route || !*path)
            return *route == *path;
    }
}
