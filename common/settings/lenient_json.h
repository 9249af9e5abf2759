/* JSON as .NET's configuration files have it: with comments, and with a comma after the last item.
 * These put spaces in the place of such things, so that all else keeps its offset and its line. */
#pragma once
#include <stddef.h>

/* A comment that is never closed stays. */
void json_blank_comments(char *text);

/* Of a text without comments. */
void json_blank_trailing_commas(char *text);

/* The length of the string at `text`, with its quotes; or of all the text, if it has no end. */
size_t json_quoted_length(const char *text);

#define JSON_SPACE " \t\r\n"
