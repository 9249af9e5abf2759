/* The NUL-terminated, little-endian UTF-16 of the runtime's events and commands. */
#pragma once
#include "base/cursor.h"

/* The units of the next string, without its NUL. */
struct cursor cursor_utf16(struct cursor *in);

/* The next string as UTF-8 on the heap; "" if it has no end. */
char *cursor_utf16_text(struct cursor *in);

/* Appends `text` and a NUL. */
void bytes_append_utf16(uint8_t **bytes, const char *text);
