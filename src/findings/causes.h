/* One problem often shows in several ways, of which only the cause is a finding. */
#pragma once
#include "findings/verdict.h"

/* Whether `effect` is no more than a result of `cause`. A tentative cause has no threads or method
 * yet, and is taken to explain whatever its kind can. */
bool verdict_explains(const struct verdict *cause, const struct verdict *effect);
