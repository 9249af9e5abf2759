/* The text of database commands, in any common dialect. */
#pragma once
#include <stddef.h>

/* A heap copy on one line, without comments, and with `?` for each literal. Parameters such as $1
 * and @id stay. It is cut after about `longest` bytes. */
char *sql_without_values(const char *sql, size_t longest);

/* A heap copy of about `longest` bytes at most. A SELECT loses its columns first. */
char *sql_abbreviated(const char *sql, size_t longest);
