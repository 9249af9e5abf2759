/* A dynamic method has no metadata. Its tokens are indexes into a managed list, which the runtime
 * keeps for as long as the method lives: DynamicResolver.m_scope.m_tokens. An item is a boxed
 * handle of a method, field or type, or a small object that wraps one. */
#include "clr/expressions.h"

#include <inttypes.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

#define COMPILED_EXPRESSION "DynamicClass.lambda_method"

enum { MOST_REMEMBERED = 1 << 14, MOST_TOKENS = 256, MOST_READINGS = 4 };

/* How much a reference tells of the expression, from the least up. */
enum rank {
    RANK_NONE,
    RANK_FRAMEWORK_METHOD,
    RANK_PACKAGE_METHOD,
    RANK_OWN_TYPE,
    RANK_OWN_ACCESSOR,
    RANK_OWN_METHOD,
};

struct subject {
    enum rank rank;
    uint32_t name; /* in the scratch tables */
};

void expressions_deinit(struct expressions *expressions)
{
    interner_deinit(&expressions->methods);
    strings_release(&expressions->names);
}

/* The first of these fields that the object has, and that is set. */
static uint64_t first_pointer(struct heap heap, uint64_t object, const char *const *fields)
{
    uint64_t pointer = 0;
    for (; object && *fields && !pointer; fields++)
        pointer = object_pointer(heap, object, *fields);
    return pointer;
}

static uint64_t method_of_token(struct heap heap, uint64_t token)
{
    static const char *const wrappers[] = {"m_methodHandle", "m_method", "m_value", NULL};
    static const char *const handles[] = {"m_handle", "m_value", NULL};
    return first_pointer(heap, first_pointer(heap, token, wrappers), handles);
}

/* The MethodTable of a type, or of the owner of a field. */
static uint64_t type_of_token(struct heap heap, uint64_t token)
{
    static const char *const wrappers[] = {"m_fieldHandle", "m_ptr", NULL};
    uint64_t type = object_pointer(heap, token, "m_type");
    if (!type)
        type = object_pointer(heap, first_pointer(heap, token, wrappers), "m_declaringType");
    return object_pointer(heap, type, "m_handle");
}

static enum rank rank_method(const struct tables *tables, const struct frame *method)
{
    const char *name = tables_string(tables, method->name);
    if (method->application)
        return strstr(name, ".get_") || strstr(name, ".set_") ? RANK_OWN_ACCESSOR : RANK_OWN_METHOD;
    if (method->library)
        return RANK_PACKAGE_METHOD;
    /* An expression calls these for any delegate, and for a nested lambda. */
    bool is_plumbing =
        text_ends_with(name, ".Invoke") || text_starts_with(name, "System.Reflection.");
    return is_plumbing ? RANK_NONE : RANK_FRAMEWORK_METHOD;
}

static struct subject subject_of_token(struct heap heap, uint64_t token, struct tables *scratch)
{
    struct frame method;
    struct il_position start = {method_of_token(heap, token), NO_IL_OFFSET};
    if (start.method_desc && names_method(heap.names, start, false, scratch, &method))
        return (struct subject){rank_method(scratch, &method), method.name};
    uint64_t type = type_of_token(heap, token);
    if (!type || !names_is_own_type(heap.names, type))
        return (struct subject){0};
    AUTO(heap_release) char *name = names_type(heap.names, type);
    return (struct subject){name ? RANK_OWN_TYPE : RANK_NONE, tables_add_string(scratch, name)};
}

/* An endpoint binds its parameters before it calls its handler, so there the last one wins. */
static struct subject read_subject(struct heap heap, uint64_t method_desc, bool is_endpoint,
                                   struct tables *scratch)
{
    uint64_t resolver = names_dynamic_resolver(heap.names, method_desc);
    uint64_t list = object_pointer(heap, object_pointer(heap, resolver, "m_scope"), "m_tokens");
    uint64_t items = object_pointer(heap, list, "_items");
    uint32_t count = MIN(array_length(heap, items), MOST_TOKENS);
    struct subject best = {0};
    for (uint32_t i = 0; i < count; i++) {
        uint64_t token = array_object(heap, items, i);
        struct subject subject =
            token ? subject_of_token(heap, token, scratch) : (struct subject){0};
        if (subject.rank > best.rank || (is_endpoint && subject.rank == best.rank))
            best = subject;
    }
    return best;
}

/* MVC calls a controller's action with the controller and an array of arguments. */
static bool runs_action(const char *signature, const char *callee)
{
    return strcmp(signature, "(Closure, object, object[])") == 0 && strstr(callee, "Controller.");
}

/* A GC may move the list while it is read, so two readings must agree. */
static char *describe(struct heap heap, uint64_t method_desc, const char *signature)
{
    bool is_endpoint =
        strstr(signature, ", HttpContext") || strstr(signature, "EndpointFilterInvocationContext");
    AUTO(tables_deinit) struct tables scratch;
    tables_init(&scratch);
    struct subject before = {0};
    for (int i = 0; i < MOST_READINGS; i++) {
        struct subject now = read_subject(heap, method_desc, is_endpoint, &scratch);
        if (now.rank && now.name == before.name) {
            const char *name = tables_string(&scratch, now.name);
            is_endpoint |= runs_action(signature, name);
            is_endpoint &= now.rank >= RANK_OWN_ACCESSOR;
            return xasprintf("[%s: %s]", is_endpoint ? "endpoint" : "expression", name);
        }
        before = now;
    }
    return NULL;
}

void expressions_rename(struct expressions *expressions, struct heap heap, uint64_t method_desc,
                        struct tables *tables, struct frame *frame)
{
    const char *own_name = tables_string(tables, frame->name);
    if (!text_starts_with(own_name, COMPILED_EXPRESSION))
        return;
    if (expressions->methods.count == MOST_REMEMBERED)
        expressions_deinit(expressions);
    AUTO(heap_release) char *key = xasprintf("%" PRIx64 " %.40s", method_desc, own_name);
    uint32_t index = interner_add(&expressions->methods, key);
    if (index == arrlenu(expressions->names))
        arrput(expressions->names,
               describe(heap, method_desc, tables_string(tables, frame->signature)));
    if (!expressions->names[index])
        return;
    frame->metadata_name = frame->name;
    frame->name = tables_add_string(tables, expressions->names[index]);
}
