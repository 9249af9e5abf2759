/* Secrets that were masked once, so that they are known again where they stand alone: a password
 * that a program reads as Password often travels on in a parameter called `text`.
 *
 * Only hashes are kept, in a table of a fixed size where a later one may replace an earlier. Use
 * these from one thread. */
#pragma once
#include <stdbool.h>
#include <stddef.h>

/* Ignores a text that could as well be an ordinary word, or is long enough to have a shape. */
void known_secrets_add(const char *text, size_t length);

bool known_secrets_contain(const char *text, size_t length);
