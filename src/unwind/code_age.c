#include "unwind/code_age.h"

#include "base/alloc.h"
#include "os/clock.h"

enum { MOST_METHODS = 1 << 13 };

struct code_sighting {
    struct address_range code;
    uint64_t since;
};

void code_ages_forget(struct code_ages *ages)
{
    interner_deinit(&ages->methods);
    arrfree(ages->sightings);
}

bool code_ages_is_quiet(const struct code_ages *ages, struct memory *memory)
{
    uint32_t count;
    return ages->quiet_since && memory_read(memory, ages->gc_count_address, &count, sizeof count) &&
           count == ages->gc_count;
}

void code_ages_note_quiet(struct code_ages *ages, uint64_t address, uint32_t count)
{
    ages->gc_count_address = address;
    ages->gc_count = count;
    ages->quiet_since = clock_now();
}

static bool overlaps_a_sighting(const struct code_ages *ages, struct address_range code)
{
    ARRAY_EACH (sighting, ages->sightings)
        if (sighting->code.start < code.end && code.start < sighting->code.end)
            return true;
    return false;
}

uint64_t code_ages_present_since(struct code_ages *ages, struct memory *memory,
                                 const struct managed_code *code, uint32_t name)
{
    uint64_t key[] = {code->function.start, code->function.end, code->method_desc, name};
    ages->methods.key_size = sizeof key;
    uint32_t index = interner_find(&ages->methods, key);
    if (index != INTERNER_ABSENT)
        return ages->sightings[index].since;
    if (ages->methods.count == MOST_METHODS || overlaps_a_sighting(ages, code->function))
        code_ages_forget(ages);
    interner_add(&ages->methods, key);
    uint64_t since = code_ages_is_quiet(ages, memory) ? ages->quiet_since : clock_now();
    arrput(ages->sightings, ((struct code_sighting){code->function, since}));
    return since;
}
