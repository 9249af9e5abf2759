#include "base/alloc.h"

#include <stdarg.h>
#include <string.h>

static void *required(void *block)
{
    if (!block)
        out_of_memory();
    return block;
}

void *xcalloc(size_t count, size_t size)
{
    return required(calloc(MAX(count, 1), size));
}

void *xrealloc(void *block, size_t size)
{
    return required(realloc(block, MAX(size, 1)));
}

char *xstrdup(const char *text)
{
    return required(strdup(text));
}

char *xasprintf(const char *format, ...)
{
    char *text = NULL;
    va_list arguments;
    va_start(arguments, format);
    int length = vasprintf(&text, format, arguments);
    va_end(arguments);
    return required(length < 0 ? NULL : text);
}

void heap_release(void *pointer_to_block)
{
    void *block;
    memcpy(&block, pointer_to_block, sizeof block);
    free(block);
}

void array_release(void *pointer_to_array)
{
    char *array;
    memcpy(&array, pointer_to_array, sizeof array);
    arrfree(array);
}

void file_release(FILE **file)
{
    if (*file)
        fclose(*file);
    *file = NULL;
}
