/* The triggers that a record can fire. */
#pragma once
#include "trigger/triggers.h"

/* The `put` of a struct triggers' sink. */
void matches_put(struct sink *self, const struct record *record);
