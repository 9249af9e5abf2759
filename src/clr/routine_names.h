#pragma once
#include "arch/routine.h"

/* The name of a frame in such a routine. docs/names.md lists them. */
const char *routine_name(enum routine routine);
