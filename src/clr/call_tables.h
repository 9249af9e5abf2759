#pragma once
#include "image/elf.h"

/* The runtime ships without symbols, but lists by name the functions that managed code calls
 * (Monitor_Enter_Slowpath, ThreadNative_Sleep, ...). Appends those to `functions`, with size 0. */
void call_tables_read(const struct elf_image *runtime, struct elf_function **functions);
