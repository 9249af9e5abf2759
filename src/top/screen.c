/* A static executable has no table of character widths. So each cell is placed by its column, and
 * the terminal does not wrap: wide characters can cost the end of their own cell, and no more. */
#include "top/screen.h"

#include <stdarg.h>

#include "base/intern.h"
#include "base/text.h"
#include "base/text_add.h"

enum { LONGEST_CELL = 2048 };

#define CUT ".."

static void drop_lines(struct screen *screen, size_t first, size_t count)
{
    for (size_t i = first; i < first + count; i++)
        arrfree(screen->lines[i]);
    if (count)
        arrdeln(screen->lines, first, count);
}

void screen_deinit(struct screen *screen)
{
    drop_lines(screen, 0, arrlenu(screen->lines));
    arrfree(screen->lines);
    arrfree(screen->shown);
}

/* The length in bytes of at most `count` characters of valid UTF-8. */
static size_t prefix_length(const char *text, size_t count)
{
    size_t length = 0;
    for (uint32_t point; count && text[length]; count--)
        length += decode_utf8(text + length, &point);
    return length;
}

static void add_cell(struct screen *screen, unsigned column, const char *format, va_list arguments)
{
    char text[LONGEST_CELL];
    vsnprintf(text, sizeof text, format, arguments);
    if (!*text || column >= screen->terminal->columns)
        return;
    AUTO(heap_release) char *escaped = text_escape(text);
    size_t room = screen->terminal->columns - column;
    const char *mark = escaped[prefix_length(escaped, room)] && room > strlen(CUT) ? CUT : "";
    text_append(&arrlast(screen->lines), "\033[%uG%.*s%s", column + 1,
                (int)prefix_length(escaped, room - strlen(mark)), escaped, mark);
}

char *screen_shorten(const char *text, size_t width)
{
    AUTO(heap_release) char *escaped = text_escape(text);
    if (!escaped[prefix_length(escaped, width)])
        return xstrdup(escaped);
    size_t head = (width - strlen(CUT)) / 2, tail = width - strlen(CUT) - head;
    const char *end = escaped;
    while (end[prefix_length(end, tail)])
        end += prefix_length(end, 1);
    return xasprintf("%.*s" CUT "%s", (int)prefix_length(escaped, head), escaped, end);
}

void screen_line(struct screen *screen, enum style style, const char *format, ...)
{
    static const char *const codes[] = {
        [STYLE_PLAIN] = "",      [STYLE_STRONG] = ";1",    [STYLE_FAINT] = ";2",
        [STYLE_ALARM] = ";1;31", [STYLE_HEADING] = ";1;4", [STYLE_SELECTED] = ";7",
    };
    bool filled = style == STYLE_HEADING || style == STYLE_SELECTED;
    if (style == STYLE_ALARM && !screen->colour)
        style = STYLE_STRONG;
    char *line = NULL;
    text_append(&line, "\033[0m\033[K\033[0%sm%*s", codes[style],
                filled ? (int)screen->terminal->columns : 0, "");
    arrput(screen->lines, line);
    va_list arguments;
    va_start(arguments, format);
    add_cell(screen, 0, format, arguments);
    va_end(arguments);
}

void screen_cell(struct screen *screen, unsigned column, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    add_cell(screen, column, format, arguments);
    va_end(arguments);
}

void screen_paragraph(struct screen *screen, enum style style, unsigned indent, const char *text)
{
    size_t width = MAX(screen->terminal->columns, indent + 1) - indent;
    AUTO(heap_release) char *escaped = text_escape(text);
    for (const char *rest = escaped; *rest; rest += *rest == ' ') {
        size_t length = prefix_length(rest, width);
        const char *space = rest[length] ? memrchr(rest, ' ', length + 1) : NULL;
        length = space && space > rest ? (size_t)(space - rest) : length;
        screen_line(screen, style, "%*s%.*s", (int)indent, "", (int)length, rest);
        rest += length;
    }
}

size_t screen_line_count(const struct screen *screen)
{
    return arrlenu(screen->lines);
}

void screen_fit(struct screen *screen, size_t first, size_t skipped, size_t count)
{
    while (arrlenu(screen->lines) < first + skipped + count)
        screen_line(screen, STYLE_PLAIN, "%s", "");
    drop_lines(screen, first, skipped);
    drop_lines(screen, first + count, arrlenu(screen->lines) - first - count);
}

void screen_show(struct screen *screen)
{
    struct terminal *terminal = screen->terminal;
    screen_fit(screen, 0, 0, terminal->rows);
    if (terminal->blank)
        ARRAY_CLEAR(screen->shown);
    terminal->blank = false;
    AUTO(array_release) char *changes = NULL;
    for (size_t row = 0; row < terminal->rows; row++) {
        uint64_t hash = hash_bytes(screen->lines[row], arrlenu(screen->lines[row]));
        if (row == arrlenu(screen->shown))
            arrput(screen->shown, ~hash);
        if (screen->shown[row] != hash)
            text_append(&changes, "\033[%zuH%s", row + 1, screen->lines[row]);
        screen->shown[row] = hash;
    }
    if (terminal->held)
        terminal_write(terminal, changes, arrlenu(changes));
    drop_lines(screen, 0, arrlenu(screen->lines));
}
