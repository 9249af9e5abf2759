/* Decodes, verifies and encodes each method of some assemblies, and checks that decoding the result
 * gives the same graph, and that the stack is no deeper than the compiler said. Prints their
 * number. With BODIES set, it also writes each result into that folder. Usage: il_round_trip
 * ASSEMBLY... */
#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/alloc.h"
#include "il/body.h"
#include "metadata/metadata.h"

enum { TABLE_USER_STRINGS = 0x70 };

static struct metadata metadata;

static struct cursor blob_of(enum metadata_column column, uint32_t row)
{
    struct span blob = metadata_blob(&metadata, metadata_cell(&metadata, column, row));
    return cursor_over((const void *)blob.address, blob.size);
}

static struct cursor signature_of(const struct il_scope *scope, uint32_t token)
{
    uint32_t row = token_row(token);
    if (token_table(token) == TABLE_METHOD_SPEC) {
        uint32_t coded = metadata_cell(&metadata, METHOD_SPEC_METHOD, row);
        return signature_of(scope,
                            token_of(coded % 2 ? TABLE_MEMBER_REF : TABLE_METHOD_DEF, coded / 2));
    }
    return blob_of(token_table(token) == TABLE_METHOD_DEF   ? METHOD_DEF_SIGNATURE
                   : token_table(token) == TABLE_MEMBER_REF ? MEMBER_REF_SIGNATURE
                                                            : STANDALONE_SIGNATURE,
                   row);
}

static bool has_token(const struct il_scope *scope, uint32_t token)
{
    (void)scope;
    unsigned table = token >> 24;
    return table == TABLE_USER_STRINGS ||
           (table < TABLE_COUNT && token_row(token) <= metadata.tables[table].count);
}

static bool same(const struct clrlens_instruction *a, const struct clrlens_instruction *b)
{
    return a && b ? a->original_offset == b->original_offset : a == b;
}

static bool are_equal(const struct clrlens_body *left, const struct clrlens_body *right)
{
    const struct clrlens_instruction *a = left->first, *b = right->first;
    for (; a && b; a = a->next, b = b->next) {
        if (!same(a, b) || a->opcode != b->opcode || a->operand != b->operand ||
            !same(a->target, b->target))
            return false;
        for (int64_t i = 0; a->targets && i < a->operand; i++)
            if (!same(a->targets[i], b->targets[i]))
                return false;
    }
    const struct clrlens_clause *c = left->clauses, *d = right->clauses;
    for (; c && d; c = c->next, d = d->next)
        if (c->kind != d->kind || c->caught_type != d->caught_type ||
            !same(c->try_first, d->try_first) || !same(c->try_last, d->try_last) ||
            !same(c->handler_first, d->handler_first) || !same(c->handler_last, d->handler_last) ||
            !same(c->filter_first, d->filter_first))
            return false;
    return !a && !b && !c && !d;
}

static bool keep(const struct il_code *code, uint32_t row)
{
    const char *folder = getenv("BODIES");
    AUTO(heap_release) char *path = folder ? xasprintf("%s/%u", folder, row) : NULL;
    AUTO(file_release) FILE *file = path ? fopen(path, "w") : NULL;
    return !folder || (file && fwrite(code->bytes, arrlenu(code->bytes), 1, file));
}

static bool round_trip(const uint8_t *bytes, size_t room, uint32_t row, struct error *err)
{
    static const struct il_scope scope = {signature_of, has_token, NULL};
    struct cursor header = cursor_over(bytes, room);
    cursor_seek(&header, 4);
    size_t size = (*bytes & 3) == IL_TINY ? 64 : cursor_u32(&header) + 8192;
    AUTO(il_code_release) struct il_code code = {0};
    AUTO(il_code_release) struct il_code encoded = {0};
    AUTO(il_release) struct il_body body = {0};
    AUTO(il_release) struct il_body again = {0};
    bytes_append(&code.bytes, bytes, MIN(size, room));
    struct cursor signature = blob_of(METHOD_DEF_SIGNATURE, row);
    if (!il_decode(&body, &scope, signature, &code, err))
        return false;
    uint32_t declared = body.max_stack;
    return il_verify(&body, err) && il_encode(&body, &encoded, err) &&
           (keep(&encoded, row) || error_errno(err, "cannot write it")) &&
           il_decode(&again, &scope, signature, &encoded, err) &&
           (are_equal(&body.graph, &again.graph) || error_set(err, "it has changed")) &&
           (body.max_stack == declared || error_set(err, "its stack seems too deep"));
}

int main(int argc, char **argv)
{
    size_t count = 0;
    for (int i = 1; i < argc; i++) {
        AUTO(fd_release) int fd = open(argv[i], O_RDONLY);
        size_t size = (size_t)lseek(fd, 0, SEEK_END);
        const uint8_t *file = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
        struct buffer_memory memory = buffer_memory_over((uintptr_t)file, file, size);
        struct pe_image image;
        if (!pe_open(&image, &memory.memory, (uintptr_t)file) ||
            !metadata_open(&metadata, &memory.memory, image.metadata))
            return 1;
        for (uint32_t row = 1; row <= metadata.tables[TABLE_METHOD_DEF].count; row++) {
            uint32_t rva = metadata_cell(&metadata, METHOD_DEF_RVA, row);
            const uint8_t *bytes = (const uint8_t *)pe_span_at(&image, rva, 1).address;
            struct error err;
            if (bytes && !round_trip(bytes, (size_t)(file + size - bytes), row, &err)) {
                fprintf(stderr, "%s, method %u: %s\n", argv[i], row, err.message);
                return 1;
            }
            count += bytes != NULL;
        }
    }
    printf("%zu\n", count);
    return 0;
}
