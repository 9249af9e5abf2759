/* Decides at start-up which of the configured clients may load, and keeps what became of each. */
#pragma once
#include <jansson.h>

#include "base/error.h"
#include "settings/engine_names.h"

struct load_attempt {
    const char *kind; /* "profiler", "plug-in" or "configuration" */
    const char *guid, *name, *path;
    const char *status;
    struct error cause;
};

/* Reads the policy. */
void admission_open(void);
const json_t *admission_policy(void);

/* These set the attempt's status and cause, and return false, if it may not load. */
bool admission_allows(struct load_attempt *attempt);
bool admission_refuse(struct load_attempt *attempt, const char *status, const char *format, ...)
    PRINTF(3, 4);

/* Logs it, and keeps it for `doctor`. With no status, it has loaded. */
void admission_record(const struct load_attempt *attempt);

/* Offers the list of all that were recorded on the channel. */
void admission_offer_list(void);
