/* A compiled expression is a dynamic method called lambda_methodN. What it refers to says more. */
#pragma once
#include "clr/objects.h"

/* Zero it to start. */
struct expressions {
    struct interner methods; /* by MethodDesc and name; the number makes that unique */
    char **names;            /* heap texts; NULL where nothing better is known */
};

void expressions_deinit(struct expressions *expressions);

/* If `frame`, which is of this MethodDesc, is a compiled expression, names it for the endpoint
 * that it serves or the code that it uses. The same method always gets the same name. */
void expressions_rename(struct expressions *expressions, struct heap heap, uint64_t method_desc,
                        struct tables *tables, struct frame *frame);
