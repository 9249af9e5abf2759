#pragma once
#include "os/process.h"

/* Explains, just after access to the process was denied, which right is missing and how to get
 * it. Returns false. */
bool rights_explain(const struct process *process, struct error *err);
