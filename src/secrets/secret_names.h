/* What a name, such as a key, a header or an option, says about the value that follows it. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

enum secret_kind {
    SECRET_NONE,
    SECRET_PASSWORD,      /* chosen by a person, so any text may be one */
    SECRET_TOKEN,         /* generated, so in a sentence a plain word is not one */
    SECRET_AUTHORIZATION, /* a token, perhaps after a scheme such as Bearer */
    SECRET_COOKIE,        /* pairs, with "; " between them */
    SECRET_IN_QUERY,      /* a name such as "key", which means a secret only in a URL's query */
};

/* Judges the name with which a text ends, by its last words: DB_PASSWORD names a password, and
 * PasswordLength does not. Reads a bounded number of bytes. */
enum secret_kind secret_kind_of_name(const char *text, size_t length);

/* Whether the name means a secret wherever it stands. */
bool secret_is_named_by(const char *name, size_t length);

/* Whether a word of a command line, such as --password, says that the next word is a secret. */
bool secret_follows_option(const char *word, size_t length);

/* Whether it is one name, rather than a sentence, a path or an assignment. */
bool ascii_is_one_name(const char *word, size_t length);

/* These take only ASCII, whatever the locale, and are fast enough to run on every byte. */

static inline bool ascii_is_upper(char c)
{
    return c >= 'A' && c <= 'Z';
}

static inline bool ascii_is_lower(char c)
{
    return c >= 'a' && c <= 'z';
}

static inline bool ascii_is_letter(char c)
{
    return ascii_is_lower((char)(c | 0x20));
}

static inline bool ascii_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool ascii_is_alphanumeric(char c)
{
    return ascii_is_letter(c) || ascii_is_digit(c);
}
