/* Since when code that can be freed has certainly been at its address.
 *
 * A stack is read some time after it was taken, and its code may by then have been replaced. There
 * are two proofs that it was not: the same method had been seen there earlier, or no GC has begun
 * since, for only a GC finds that code is no longer needed.
 *
 * An assembly that is loaded again can bring the same method back to the same address. So once any
 * code is seen to have been replaced, all earlier sightings are dropped. */
#pragma once
#include "base/intern.h"
#include "clr/code_map.h"

/* Zero it to start. */
struct code_ages {
    uint64_t gc_count_address; /* of a u32 that rises as each GC begins; 0 if it is not known */
    uint32_t gc_count;
    uint64_t quiet_since; /* when that count was first read with no GC at work; 0 if it never was */
    struct interner methods;
    struct code_sighting *sightings; /* for each of them */
};

/* Forgets the methods, whose names are ids in some tables. */
void code_ages_forget(struct code_ages *ages);

/* Whether the GC count still is what code_ages_note_quiet last found. */
bool code_ages_is_quiet(const struct code_ages *ages, struct memory *memory);

/* Call it when no background GC is at work. `count` was read from `address` before that was known.
 */
void code_ages_note_quiet(struct code_ages *ages, uint64_t address, uint32_t count);

/* For code that was just found, and named `name`. */
uint64_t code_ages_present_since(struct code_ages *ages, struct memory *memory,
                                 const struct managed_code *code, uint32_t name);
