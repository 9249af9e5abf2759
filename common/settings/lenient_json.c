#include "settings/lenient_json.h"

#include <string.h>

#include "base/text.h"

size_t json_quoted_length(const char *text)
{
    size_t length = 1;
    while (text[length] && text[length] != '"')
        length += text[length] == '\\' && text[length + 1] ? 2 : 1;
    return length + (text[length] != 0);
}

void json_blank_comments(char *text)
{
    for (char *at = text; *(at += strcspn(at, "\"/"));) {
        char *end = at;
        if (text_starts_with(at, "//")) {
            end += strcspn(at, "\r\n");
        } else if (text_starts_with(at, "/*")) {
            end = strstr(at + 2, "*/");
            if (!end)
                return;
            end += 2;
        } else {
            at += *at == '"' ? json_quoted_length(at) : 1;
        }
        for (; at < end; at++)
            *at = *at == '\n' ? '\n' : ' ';
    }
}

void json_blank_trailing_commas(char *text)
{
    char before = ',';
    for (char *at = text; *(at += strspn(at, JSON_SPACE));) {
        char own = *at;
        char *next = at + (own == '"' ? json_quoted_length(at) : 1);
        next += strspn(next, JSON_SPACE);
        if (own == ',' && !strchr("[{,:", before) && (*next == ']' || *next == '}'))
            *at = ' ';
        before = own;
        at = next;
    }
}
