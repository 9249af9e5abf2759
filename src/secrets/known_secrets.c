#include "secrets/known_secrets.h"

#include "base/intern.h"
#include "secrets/secret_shapes.h"

enum { SLOTS = 1 << 14, LONGEST = 128 };

static uint64_t hashes[SLOTS];
static bool has_any;

void known_secrets_add(const char *text, size_t length)
{
    if (length > LONGEST || !looks_generated((struct slice){text, text + length}))
        return;
    uint64_t hash = hash_bytes(text, length);
    hashes[hash % SLOTS] = hash;
    has_any = true;
}

bool known_secrets_contain(const char *text, size_t length)
{
    if (!has_any || !length || length > LONGEST)
        return false;
    uint64_t hash = hash_bytes(text, length);
    return hashes[hash % SLOTS] == hash;
}
