#include "clr/native.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/alloc.h"
#include "base/text.h"
#include "clr/call_tables.h"
#include "clr/debug_files.h"
#include "clr/routine_names.h"
#include "os/clock.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier): from libsupc++, whose header is C++
char *__cxa_demangle(const char *name, char *buffer, size_t *length, int *status);

static bool starts_with_any(const char *text, const char *const *prefixes)
{
    while (*prefixes && !text_starts_with(text, *prefixes))
        prefixes++;
    return *prefixes != NULL;
}

static void module_destroy(struct native_module *module)
{
    bare_code_deinit(&module->bare);
    arrfree(module->mapped_functions);
    arrfree(module->file_functions);
    fd_release(&module->file);
    free(module->path);
    free(module);
}

void native_modules_deinit(struct native_modules *modules)
{
    ARRAY_EACH (module, modules->all)
        module_destroy(*module);
    arrfree(modules->all);
}

static bool is_permanent(const char *name)
{
    static const char *const on_linux[] = {
        "libc.",   "libc-",  "libm.",      "libpthread", "ld-",    "libgcc_s.", "libstdc++.",
        "libhost", "libclr", "libcoreclr", "libSystem.", "[vdso]", NULL};
    static const char *const on_windows[] = {"ntdll.dll",    "kernel32.dll", "kernelbase.dll",
                                             "ucrtbase.dll", "coreclr.dll",  "clrjit.dll",
                                             "clrgc.dll",    "hostfxr.dll",  "hostpolicy.dll",
                                             "clrgcexp.dll", "clr.dll",      "mscorwks.dll"};
    for (size_t i = 0; i < COUNT_OF(on_windows); i++)
        if (strcasecmp(name, on_windows[i]) == 0)
            return true;
    return starts_with_any(name, on_linux);
}

static bool is_of_system(const char *path)
{
    static const char *const folders[] = {"/usr/lib", "/lib", NULL};
    static const char windows[] = ":/Windows/";
    return starts_with_any(path, folders) ||
           (*path && strncasecmp(path + 1, windows, strlen(windows)) == 0) ||
           strstr(path, "/shared/Microsoft.");
}

static struct native_module *open_module(struct clr *clr, uint64_t address)
{
    const struct mapping *mapping = maps_find(&clr->maps, address);
    const struct mapping *first =
        mapping && mapping->executable ? maps_file_start(&clr->maps, mapping) : NULL;
    struct native_image image;
    uint8_t first_byte = clr->target->is_windows ? 'M' : 0x7f;
    if (!first || memory_u8(clr->memory, first->start) != first_byte)
        return NULL;
    /* Another library may have been at these addresses. */
    cached_memory_forget(&clr->image);
    if (!native_image_open(&image, &clr->image.memory, first->start) ||
        !range_holds(image.code, address))
        return NULL;
    bool executable = range_holds(image.whole, target_program_address(clr->target));
    struct native_module *module = xcalloc(1, sizeof *module);
    *module = (struct native_module){.image = image, .path = xstrdup(first->path), .file = -1};
    module->opened_at = clock_now();
    module->permanent = executable || is_permanent(path_file_name(first->path));
    module->application = !module->permanent && !is_of_system(first->path);
    return module;
}

static bool still_loaded(struct clr *clr, const struct native_module *module)
{
    return module->permanent || native_image_is_present(&module->image, clr->memory);
}

/* Reading the maps holds a lock in the target, so it gets at most a fiftieth of the time. Libraries
 * come in bursts, as at a start, so half a second's allowance may be used at once. */
static bool reload_maps(struct native_modules *modules)
{
    uint64_t start = clock_now();
    if (!modules->clr->target->is_live || start < modules->next_reload)
        return false;
    uint64_t cpu_before = clock_thread_cpu();
    bool loaded = target_load_maps(modules->clr->target, &modules->clr->maps);
    uint64_t earned_at = MAX(modules->next_reload + SECOND / 2, start) - SECOND / 2;
    modules->next_reload = earned_at + (clock_thread_cpu() - cpu_before) * 50;
    return loaded;
}

struct native_module *native_module_find(struct native_modules *modules, uint64_t address)
{
    for (size_t i = 0; i < arrlenu(modules->all); i++) {
        struct native_module *module = modules->all[i];
        if (!range_holds(module->image.code, address))
            continue;
        if (still_loaded(modules->clr, module))
            return module;
        module_destroy(module);
        arrdelswap(modules->all, i);
        modules->replaced_at = clock_now();
        modules->next_reload = 0;
        reload_maps(modules);
        break;
    }
    struct native_module *module = open_module(modules->clr, address);
    /* A library that can be unloaded may have been replaced since the maps were read. */
    if (module && !module->permanent)
        modules->next_reload = 0;
    if ((!module || !module->permanent) && reload_maps(modules)) {
        struct native_module *earlier = module;
        module = open_module(modules->clr, address);
        if (earlier && module && strcmp(earlier->path, module->path) != 0)
            modules->replaced_at = clock_now();
        if (earlier)
            module_destroy(earlier);
    }
    if (module)
        arrput(modules->all, module);
    return module;
}

static void load_symbols(struct clr *clr, struct native_module *module)
{
    module->symbols_loaded = true;
    module->mapped_functions = native_image_functions(&module->image);
    /* The tables are sought once, in much memory, which the cache would read page by page. */
    struct native_image uncached = module->image;
    uncached.pe.memory = uncached.elf.memory = clr->memory;
    if (clr->identity.kind == RUNTIME_CORECLR && module->image.bias == clr->runtime.bias)
        call_tables_read(&uncached, &module->mapped_functions);
    struct symbol_file symbols = symbol_file_find(clr->target, &module->image.elf, module->path);
    module->file = symbols.fd;
    module->file_functions = symbols.functions;
}

/* Among aliases, takes the one with the fewest leading underscores, then the shortest. */
static bool find_symbol(const struct named_function *functions, struct memory *names,
                        uint64_t address, uint64_t function_start, char *best, size_t capacity)
{
    enum { MOST_ALIASES = 16 };
    size_t best_rank = SIZE_MAX, aliases = 0;
    ARRAY_EACH (function, functions) {
        char name[1024];
        if (address - function->start >= function->size && function->start != function_start)
            continue;
        if (++aliases > MOST_ALIASES)
            break;
        memory_string(names, function->name, name, sizeof name);
        name[strcspn(name, "@")] = 0; /* the symbol's version */
        size_t rank = strspn(name, "_") * sizeof name + strlen(name);
        if (*name && rank < best_rank) {
            best_rank = rank;
            snprintf(best, capacity, "%s", name);
        }
    }
    return best_rank != SIZE_MAX;
}

/* The '(' that opens a demangled function's parameters, or NULL. */
static char *find_parameters(char *name)
{
    int depth = 0;
    for (char *at = strrchr(name, ')'); at && at > name; at--) {
        depth += (*at == ')') - (*at == '(');
        if (!depth)
            return at;
    }
    return NULL;
}

/* These keep their names where there are symbols too, since summaries rely on them. */
static enum routine routine_of(const struct clr *clr, const struct native_module *module,
                               uint64_t start)
{
    bool is_runtime =
        clr->identity.kind == RUNTIME_CORECLR && module->image.bias == clr->runtime.bias;
    return is_runtime && start ? clr->target->arch->routine_at(module->image.memory, start)
                               : ROUTINE_OTHER;
}

/* Whether a function is in the vtable of the GC's interface, through which the runtime calls it. */
static bool enters_gc(const struct clr *clr, const struct native_module *module, uint64_t start)
{
    if (clr->identity.kind != RUNTIME_CORECLR || module->image.bias != clr->runtime.bias || !start)
        return false;
    struct memory *memory = clr->memory;
    uint64_t gc = memory_pointer(memory, clr->layout.globals.gc_interface);
    uint64_t vtable = member_pointer(memory, gc, 0);
    size_t size = clr->layout.gc.function_count * memory_pointer_size(memory);
    AUTO(array_release)
    uint64_t *functions = vtable ? memory_pointers(module->image.memory, vtable, size) : NULL;
    ARRAY_EACH (function, functions)
        if (*function == start)
            return true;
    return false;
}

/* A function that needs no unwind data on Windows has no entry to tell its start. Those that
 * matter are the short stubs of system calls. */
static uint64_t start_of_short_export(const struct native_module *module, uint64_t address)
{
    enum { STUB_SIZE = 32, NARROW_STUB_SIZE = 16 };
    uint64_t size = module->image.memory->has_narrow_pointers ? NARROW_STUB_SIZE : STUB_SIZE;
    uint64_t start = 0;
    ARRAY_EACH (function, module->mapped_functions)
        if (address - function->start < size)
            start = MAX(start, function->start);
    return start;
}

struct frame native_frame(struct native_modules *modules, struct native_module *module,
                          uint64_t address, uint64_t function_start, struct tables *tables)
{
    if (!module->symbols_loaded)
        load_symbols(modules->clr, module);
    if (module->image.is_pe && !function_start)
        function_start = start_of_short_export(module, address);
    const char *module_name = path_file_name(module->path);
    struct frame frame = {.kind = FRAME_NATIVE,
                          .module = tables_add_string(tables, module_name),
                          .application = module->application};
    struct file_memory file = file_memory_over(module->file);
    char name[1024];
    enum routine routine = routine_of(modules->clr, module, function_start);
    if (routine)
        snprintf(name, sizeof name, "%s", routine_name(routine));
    /* An exported name comes first, so that a debug file adds names and changes none. */
    else if (!find_symbol(module->mapped_functions, module->image.memory, address, function_start,
                          name, sizeof name) &&
             !find_symbol(module->file_functions, &file.memory, address, function_start, name,
                          sizeof name))
        snprintf(name, sizeof name, "%s+0x%" PRIx64, module_name,
                 (function_start ? function_start : address) - module->image.bias);
    if (enters_gc(modules->clr, module, function_start))
        snprintf(name, sizeof name, FRAME_GC);

    AUTO(heap_release)
    char *demangled = text_starts_with(name, "_Z") ? __cxa_demangle(name, NULL, NULL, NULL) : NULL;
    char *parameters = demangled ? find_parameters(demangled) : NULL;
    if (parameters) {
        frame.signature = tables_add_string(tables, parameters);
        *parameters = 0;
    }
    frame.name = tables_add_string(tables, demangled ? demangled : name);
    return frame;
}
