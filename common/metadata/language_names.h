/* The names that the F# and Visual Basic compilers give to what they generate. */
#pragma once

/* A growing text with the source's name for `Type+Nested.Method`, or NULL if neither compiler made
 * that name. */
char *language_source_name(const char *name);
