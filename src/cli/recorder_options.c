#include "cli/recorder_options.h"

#include <ctype.h>
#include <string.h>

#include "os/control.h"

bool parse_recorder_name(const struct argument *argument, struct error *err)
{
    const char *text = argument->text;
    size_t length = 0;
    while (isalnum((unsigned char)text[length]) || (text[length] && strchr("._-", text[length])))
        length++;
    *(const char **)argument->field = text;
    return (length && length <= CONTROL_LONGEST_NAME && !text[length]) ||
           error_set(err,
                     "--name: '%.100s' is not 1 to %d letters, digits, '.', '_' or '-', as in "
                     "shop-2",
                     text, CONTROL_LONGEST_NAME);
}

bool parse_output_folder(const struct argument *argument, struct error *err)
{
    const char *text = argument->text;
    *(const char **)argument->field = text;
    return (*text && strcmp(text, "-") != 0) || error_set(err, "-o needs the name of a folder");
}
