/* Opens a client's library. These give NULL, and set the attempt's status, on failure. */
#pragma once
#include <stdint.h>

#include "loading/admission.h"

/* A growing array. */
uint8_t *library_read(struct load_attempt *attempt);

/* Whether its bytes are those of a library for this system, CPU and libc. */
bool library_has_our_format(struct load_attempt *attempt, uint8_t *bytes);

/* With `needs_signature`, what is loaded is a sealed copy of the very bytes that were checked. */
void *library_open(struct load_attempt *attempt, bool needs_signature);

/* The same, for a library that is not to be loaded by us. */
bool library_is_signed(struct load_attempt *attempt, const uint8_t *bytes);

/* Whether the environment lifts the check of signatures, and the policy lets it. */
bool library_signatures_are_lifted(void);
