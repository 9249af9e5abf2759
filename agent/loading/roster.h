/* The clients that are configured: which may load, and what became of each. Filled in at start-up.
 */
#pragma once
#include <jansson.h>

#include "base/error.h"
#include "settings/engine_names.h"

struct applicant {
    const char *kind; /* "profiler", "plug-in" or "configuration" */
    const char *guid, *name, *path;
    const char *status;
    struct error cause;
};

/* Reads the policy. */
void roster_open(void);
const json_t *roster_policy(void);

/* These set the applicant's status and cause, and return false, if it may not load. */
bool roster_admits(struct applicant *applicant);
bool roster_refuse(struct applicant *applicant, const char *status, const char *format, ...)
    PRINTF(3, 4);

/* Logs it, and keeps it for `doctor`. With no status, it has loaded. */
void roster_record(const struct applicant *applicant);

void roster_offer(void);
