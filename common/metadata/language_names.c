/*   Shop+load@12.MoveNext                    F#: a task, or with GenerateNext a sequence, in `load`
 *   Shop+load@12-1.Invoke                    F#: a lambda or a step of an async block, by its line
 *   Shop+VB$StateMachine_3_Load.MoveNext     Visual Basic: the body of an Async or Iterator method
 *   Shop+_Closure$__3-0._Lambda$__1          Visual Basic: a lambda; numbers alone tell of what */
#include "metadata/language_names.h"

#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

#define VB_MACHINE "+VB$StateMachine_"
#define VB_CLOSURE "+_Closure$__"
#define VB_LAMBDA "_Lambda$__"

static char *fsharp_name(const char *type, const char *method)
{
    const char *nested = strrchr(type, '+'), *line = strrchr(type, '@');
    if (!nested || !line || line <= nested + 1 || !line[1] ||
        line[1 + strspn(line + 1, "0123456789-T")])
        return NULL;
    bool is_body = strcmp(method, "MoveNext") == 0 || strcmp(method, "GenerateNext") == 0;
    if (!is_body && strcmp(method, "Invoke") != 0)
        return NULL;
    char *text = NULL;
    text_append(&text, "%.*s.%.*s", (int)(nested - type), type, (int)(line - nested - 1),
                nested + 1);
    if (!is_body)
        text_append(&text, ".lambda%s", line);
    return text;
}

/* Cuts `type` short where it is generated. */
static char *basic_name(char *type, const char *method)
{
    char *machine = strstr(type, VB_MACHINE);
    if (machine && strcmp(method, "MoveNext") == 0) {
        const char *number = machine + strlen(VB_MACHINE);
        method = number + strspn(number, "0123456789");
        if (*method++ != '_' || !*method)
            return NULL;
        *machine = 0;
    } else if (!text_starts_with(method, VB_LAMBDA)) {
        return NULL;
    }
    char *text = NULL;
    if (!text_starts_with(method, VB_LAMBDA)) {
        text_append(&text, "%s.%s", type, method);
        return text;
    }
    const char *closure = strstr(type, VB_CLOSURE);
    const char *scope = closure ? closure + strlen(VB_CLOSURE) : "";
    size_t length = closure ? (size_t)(closure - type) : strlen(type);
    text_append(&text, "%.*s.lambda#%s%s%s", (int)length, type, scope, *scope ? "-" : "",
                method + strlen(VB_LAMBDA));
    return text;
}

char *language_source_name(const char *name)
{
    const char *dot = strrchr(name, '.');
    if (!dot || !strpbrk(name, "@$"))
        return NULL;
    AUTO(heap_release) char *type = xasprintf("%.*s", (int)(dot - name), name);
    char *text = fsharp_name(type, dot + 1);
    return text ? text : basic_name(type, dot + 1);
}
