#pragma once
#include "report/printer.h"

/* Findings first, then the threads. */
void snapshot_print(const struct snapshot *snapshot, struct snapshot_style style, FILE *out);
