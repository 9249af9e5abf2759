/* The runtime keeps its sessions in a static array (src/native/eventpipe in dotnet/runtime).
 *     session    ..., providers, ...           where `providers` is depends on the release
 *     providers  list, catch-all provider
 *     list       first node                    node:  provider, next
 *     provider   name, keywords, level, arguments */
#include "ipc/session_table.h"

#include <string.h>

#include "base/alloc.h"

enum {
    LAST_PROVIDERS_OFFSET = 128,
    ARGUMENTS_OFFSET = 24,
    MOST_PROVIDERS = 256,
    LONGEST_ARGUMENTS = 16 << 10,
    LARGEST_DATA = 16 << 20,
};

static uint64_t find_provider(struct memory *memory, uint64_t providers_at, const char *wanted)
{
    uint64_t node = memory_u64(memory, memory_u64(memory, memory_u64(memory, providers_at)));
    for (int count = 0; node && count < MOST_PROVIDERS; count++) {
        char name[64];
        uint64_t provider = memory_u64(memory, node);
        if (!memory_string(memory, memory_u64(memory, provider), name, sizeof name))
            break;
        if (strcmp(name, wanted) == 0)
            return provider;
        node = memory_u64(memory, node + sizeof node);
    }
    return 0;
}

/* Static data comes last in the runtime's image. */
static uint64_t find_slot(struct clr *clr, uint64_t session)
{
    uint64_t words[512], end = roundup(clr->elf.whole.end, sizeof words);
    for (uint64_t at = end - sizeof words; at > clr->elf.code.end && end - at < LARGEST_DATA;
         at -= sizeof words) {
        memory_read(clr->memory, at, words, sizeof words);
        for (size_t i = 0; i < COUNT_OF(words); i++)
            if (words[i] == session)
                return at + i * sizeof *words;
    }
    return 0;
}

bool session_table_find(struct session_table *table, struct clr *clr, uint64_t session,
                        const char *provider)
{
    struct memory *memory = clr->memory;
    uint32_t offset = 0;
    while (offset <= LAST_PROVIDERS_OFFSET && !find_provider(memory, session + offset, provider))
        offset += sizeof(uint64_t);
    uint64_t slot = offset <= LAST_PROVIDERS_OFFSET ? find_slot(clr, session) : 0;
    if (slot)
        *table =
            (struct session_table){memory, slot - SESSION_SLOTS / 2 * sizeof slot, offset, {0}};
    return slot;
}

bool session_table_refresh(struct session_table *table)
{
    uint64_t slots[SESSION_SLOTS];
    if (!table->memory || !memory_read(table->memory, table->address, slots, sizeof slots) ||
        memcmp(slots, table->slots, sizeof slots) == 0)
        return false;
    memcpy(table->slots, slots, sizeof slots);
    return true;
}

char *session_table_arguments(const struct session_table *table, uint64_t session,
                              const char *provider)
{
    uint64_t found =
        session ? find_provider(table->memory, session + table->providers_offset, provider) : 0;
    if (!found)
        return NULL;
    char arguments[LONGEST_ARGUMENTS];
    memory_string(table->memory, memory_u64(table->memory, found + ARGUMENTS_OFFSET), arguments,
                  sizeof arguments);
    return xstrdup(arguments);
}
