/* The parts of deps.json that matter here:
 *
 *   "targets": {FRAMEWORK: {"Npgsql/9.0.0": {"runtime": {"lib/net8.0/Npgsql.dll": {}}}}}
 *   "libraries": {"Npgsql/9.0.0": {"type": "package"}}
 *
 * Beside "runtime", "native" lists a package's shared libraries.
 *
 * A single-file app is an ELF host with files appended. The host's writable data holds a fixed
 * 32-byte signature, and in the 8 bytes before it the file offset of the bundle's header:
 *
 *   u32 major version, u32 minor version, u32 file count, u8 length and the bundle's id,
 *   and from version 2: u64 offset and u64 size of deps.json, which is never compressed */
#include "metadata/deps.h"

#include <elf.h>
#include <jansson.h>

#include "base/alloc.h"
#include "base/cursor.h"
#include "base/text.h"

enum {
    MOST_JSON_VALUES = 200000,
    MOST_JSON_DEPTH = 32,
    MOST_NAME_BYTES = 256 << 10,
    MOST_SEGMENTS = 64,
    MOST_DATA_SEARCHED = 4 << 20,
};

/* Parsing takes up to 300 bytes for each value and a stack frame for each level, and may happen on
 * a thread of the target. A file that the SDK wrote stays far below both limits. */
static bool is_cheap_to_parse(const char *text, size_t size)
{
    size_t values = 0;
    long depth = 0;
    bool in_string = false;
    for (size_t i = 0; i < size && depth <= MOST_JSON_DEPTH; i++) {
        if (text[i] == '"') {
            in_string = !in_string;
        } else if (in_string) {
            i += text[i] == '\\';
        } else if (text[i] == '{' || text[i] == '[') {
            depth++;
            values++;
        } else if (text[i] == '}' || text[i] == ']') {
            depth--;
        } else if (text[i] == ',') {
            values++;
        }
    }
    return depth <= MOST_JSON_DEPTH && values <= MOST_JSON_VALUES;
}

static json_t *parse(struct memory *memory, uint64_t address, size_t size)
{
    static const char byte_order_mark[] = "\xef\xbb\xbf";
    AUTO(heap_release) char *text = xcalloc(size + 1, 1);
    if (!memory_read(memory, address, text, size) || !is_cheap_to_parse(text, size))
        return NULL;
    size_t skipped = text_starts_with(text, byte_order_mark) ? strlen(byte_order_mark) : 0;
    return json_loadb(text + skipped, size - skipped, 0, NULL);
}

/* Besides packages, libraries are the files that a project refers to directly. */
static enum code_origin origin_of_type(const char *type)
{
    if (!type)
        return ORIGIN_UNKNOWN;
    if (strcmp(type, "project") == 0)
        return ORIGIN_APPLICATION;
    return strcmp(type, "runtimepack") == 0 ? ORIGIN_FRAMEWORK : ORIGIN_LIBRARY;
}

static void add_file(struct deps *deps, const char *path, enum code_origin origin)
{
    const char *file = path_file_name(path), *extension = strrchr(file, '.');
    if (!extension || arrlenu(deps->names.keys) + strlen(file) > MOST_NAME_BYTES)
        return;
    AUTO(heap_release) char *name = xasprintf("%.*s", (int)(extension - file), file);
    uint32_t id = interner_add(&deps->names, name);
    if (id == arrlenu(deps->origins))
        arrput(deps->origins, ORIGIN_UNKNOWN);
    deps->origins[id] = MAX(deps->origins[id], origin);
}

static void add_files(struct deps *deps, json_t *files, enum code_origin origin)
{
    for (void *file = json_object_iter(files); file; file = json_object_iter_next(files, file))
        add_file(deps, json_object_iter_key(file), origin);
}

static void add_target(struct deps *deps, json_t *target, const json_t *libraries)
{
    const char *library;
    json_t *assets;
    json_object_foreach(target, library, assets)
    {
        const json_t *type = json_object_get(json_object_get(libraries, library), "type");
        enum code_origin origin = origin_of_type(json_string_value(type));
        add_files(deps, json_object_get(assets, "runtime"), origin);
        add_files(deps, json_object_get(assets, "native"), origin);
    }
}

void deps_add(struct deps *deps, struct memory *memory, uint64_t address, uint64_t size)
{
    if (size > DEPS_MOST_BYTES - deps->bytes_read)
        return;
    deps->bytes_read += size;
    json_auto_t *root = parse(memory, address, size);
    json_t *targets = json_object_get(root, "targets"), *target;
    const char *framework;
    json_object_foreach(targets, framework, target)
    {
        add_target(deps, target, json_object_get(root, "libraries"));
    }
}

static uint64_t find_bundle_in(struct memory *executable, uint64_t offset, size_t size)
{
    /* The SHA-256 of ".net core bundle\n". */
    static const uint8_t signature[] = {
        0x8b, 0x12, 0x02, 0xb9, 0x6a, 0x61, 0x20, 0x38, 0x72, 0x7b, 0x93,
        0x02, 0x14, 0xd7, 0xa0, 0x32, 0x13, 0xf5, 0xb9, 0xe6, 0xef, 0xae,
        0x33, 0x18, 0xee, 0x3b, 0x2d, 0xce, 0x24, 0xb3, 0x6a, 0xae,
    };
    AUTO(heap_release) uint8_t *data = xcalloc(size + 1, 1);
    size = executable->read(executable, offset, data, size);
    const uint8_t *found = memmem(data, size, signature, sizeof signature);
    return found ? memory_u64(executable, offset + (uint64_t)(found - data) - 8) : 0;
}

/* The offset of the bundle's header, or 0. */
static uint64_t find_bundle(struct memory *executable)
{
    Elf64_Ehdr header;
    if (!memory_read(executable, 0, &header, sizeof header) ||
        memcmp(header.e_ident, ELFMAG, SELFMAG) != 0)
        return 0;
    uint64_t bundle = 0, budget = MOST_DATA_SEARCHED;
    for (unsigned i = 0; i < MIN(header.e_phnum, MOST_SEGMENTS) && !bundle; i++) {
        Elf64_Phdr segment;
        memory_read(executable, header.e_phoff + i * sizeof segment, &segment, sizeof segment);
        if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_W))
            continue;
        size_t size = MIN(segment.p_filesz, budget);
        budget -= size;
        bundle = find_bundle_in(executable, segment.p_offset, size);
    }
    return bundle;
}

void deps_add_bundled(struct deps *deps, struct memory *executable)
{
    uint64_t bundle = find_bundle(executable);
    if (!bundle)
        return;
    uint8_t header[256];
    struct cursor in =
        cursor_over(header, executable->read(executable, bundle, header, sizeof header));
    uint32_t version = cursor_u32(&in);
    cursor_bytes(&in, 8);
    cursor_bytes(&in, cursor_u8(&in));
    uint64_t offset = cursor_u64(&in), size = cursor_u64(&in);
    if (!in.failed && version >= 2)
        deps_add(deps, executable, offset, size);
}

enum code_origin deps_origin(const struct deps *deps, const char *assembly)
{
    uint32_t id = interner_find(&deps->names, assembly);
    return id < arrlenu(deps->origins) ? deps->origins[id] : ORIGIN_UNKNOWN;
}

void deps_deinit(struct deps *deps)
{
    interner_deinit(&deps->names);
    arrfree(deps->origins);
    *deps = (struct deps){0};
}
