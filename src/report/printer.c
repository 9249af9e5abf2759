#include "report/printer.h"

#include "base/text.h"

void print_line(const struct printer *printer, const char *colour, const char *text)
{
    bool coloured = printer->style.colour && colour;
    fputs(coloured ? colour : "", printer->out);
    text_print(printer->out, "%s", text);
    fputs(coloured ? "\033[0m\n" : "\n", printer->out);
}
