/* Puts probes into a method's IL, through the plug-in API. */
#pragma once
#include "tracing/weaving.h"

#define REASON_TRIMMED "trimming has removed a method that tracing needs"

/* Returns why the method is left alone, or NULL. */
const char *weave(const struct clrlens_engine *engine, const struct clrlens_method *method,
                  struct clrlens_body *body, const struct weaving *weaving);
