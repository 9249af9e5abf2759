/* Secrets that need no name: JWTs, tokens with a well-known prefix, private keys, and the password
 * in a URL. Also the tests of a word's shape that secret_scan.c shares. */
#pragma once
#include <stdbool.h>
#include <string.h>

/* Part of a text. An empty one stands for "none". */
struct slice {
    const char *start, *end;
};

static inline size_t slice_length(struct slice slice)
{
    return slice.start ? (size_t)(slice.end - slice.start) : 0;
}

/* The end of the next `most` bytes, or of the text. */
static inline const char *look_limit(const char *at, const char *end, size_t most)
{
    return (size_t)(end - at) > most ? at + most : end;
}

static inline bool starts_with(const char *at, const char *end, const char *prefix)
{
    size_t length = strlen(prefix);
    return (size_t)(end - at) >= length && memcmp(at, prefix, length) == 0;
}

/* Letter case does not count. */
static inline bool is_word(struct slice text, const char *word)
{
    return slice_length(text) == strlen(word) && strncasecmp(text.start, word, strlen(word)) == 0;
}

/* Whether the text ends here, or says that it was cut short here. */
static inline bool is_cut_at(const char *at, const char *end)
{
    return at == end || starts_with(at, end, "…");
}

/* White space and control characters. */
static inline bool is_blank(char c)
{
    return (unsigned char)c <= ' ';
}

/* The secret that `word`, a run of letters and digits, begins or leads to. */
struct slice secret_by_shape(struct slice word, const char *end);

/* Whether it is more like a random string than like a word, an identifier or a small number. */
bool looks_generated(struct slice word);

bool is_plain_word(struct slice word);

/* $1, @p0 or @__name_0. */
bool is_sql_parameter(struct slice word);
