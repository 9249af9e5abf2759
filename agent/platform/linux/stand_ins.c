/* Symbols that the static libraries refer to on paths that the agent never takes. */
#include <sodium/core.h>
#include <stdio.h>
#include <stdlib.h>

/* Debian's libjansson.a refers to libc's in a way that a shared library cannot. */
FILE *stdin;

/* For impossible arguments. libsodium's own brings in all of its ciphers. */
void sodium_misuse(void)
{
    abort();
}
