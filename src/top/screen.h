/* Lines for a full-screen view. All text is escaped and cut to fit on its way in, and only lines
 * that have changed are sent. */
#pragma once
#include <stdint.h>

#include "os/terminal.h"

enum style { STYLE_PLAIN, STYLE_STRONG, STYLE_FAINT, STYLE_ALARM, STYLE_HEADING, STYLE_SELECTED };

/* Zero it, then set `terminal`. */
struct screen {
    struct terminal *terminal;
    bool colour;
    char **lines;    /* those of the picture being made; each is a growing array */
    uint64_t *shown; /* a hash of each line on the terminal */
};

void screen_deinit(struct screen *screen);

/* Starts the next line, and puts text at a column of it, counted from 0. */
void screen_line(struct screen *screen, enum style style, const char *format, ...) PRINTF(3, 4);
void screen_cell(struct screen *screen, unsigned column, const char *format, ...) PRINTF(3, 4);

/* Takes as many lines as the text needs, each starting at `indent`. */
void screen_paragraph(struct screen *screen, enum style style, unsigned indent, const char *text);

size_t screen_line_count(const struct screen *screen);

/* Leaves `count` lines from `first` on: drops the first `skipped` of them and those that do not
 * fit, or adds empty ones. */
void screen_fit(struct screen *screen, size_t first, size_t skipped, size_t count);

/* Sends the picture, and starts the next. */
void screen_show(struct screen *screen);

/* An escaped heap copy of at most `width` characters. It keeps both ends of a longer text. */
char *screen_shorten(const char *text, size_t width);
