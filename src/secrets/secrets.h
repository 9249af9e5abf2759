/* Masks passwords, tokens and keys in text. docs/secrets.md lists what counts as one.
 *
 * Most code needs none of this: tables_add_string masks whatever a record or a snapshot holds, and
 * warn_user masks messages. Time is linear in the text's length. */
#pragma once
#include "secrets/secret_span.h"

#define SECRET_MASK "***"

/* For --show-secrets: from now on, nothing here finds a secret. Call it before threads start. */
void secrets_show(void);
bool secrets_are_shown(void);

/* A heap copy with each secret replaced by SECRET_MASK, or NULL if `text` holds none. Valid UTF-8
 * and valid JSON stay valid. The text may have been cut short, even inside a secret. */
char *secrets_mask(const char *text);

/* The same, but always a heap copy. */
char *secrets_masked_copy(const char *text);

/* Masks a command line in place, given as a growing array of heap words. This does better than
 * masking the joined line, where the end of a password with spaces cannot be seen. It adds to
 * known_secrets.h, and so is for the main thread. */
void secrets_mask_command(char **words);

/* Whether a word of a command line, such as --password, says that the next word is a secret. */
bool secrets_follow_option(const char *word, size_t length);

/* For callers that write the text themselves: a growing array of the secrets in it, in order and
 * apart, or NULL. The text may hold NULs, and need not end with one. */
struct secret_span *secrets_find(const char *text, size_t length);
