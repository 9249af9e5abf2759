/* Whether tracing keeps to its share of the process's CPU time. This is arithmetic alone.
 *
 * The process's own CPU time earns credit. Probes spend it first. What they leave pays for the
 * compilations that cannot be prevented, and the rest for compiling methods on their first call.
 * Each of the two accounts starts full and has a ceiling, so a short burst passes, but a long quiet
 * time does not pay for a long slow one. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* What happened in a stretch of time, in nanoseconds. */
struct spending {
    double elapsed;
    double process; /* all of its CPU time, which includes the next three */
    double probes;
    double first_compilations;
    double unpreventable;
};

struct budget {
    double share; /* 0.1 for 10% */
    double probe_credit, compile_credit, debt;
    double recent_income, recent_probes; /* since the last cut, or since the account was full */
};

struct budget budget_create(double share);
void budget_account(struct budget *budget, const struct spending *spent);

/* The part of the probes' recent cost that must go, from 0 to 1. It is 0 while they are within the
 * budget. Otherwise the caller is taken to cut that part. */
double budget_take_excess(struct budget *budget);

bool budget_allows_compiling(const struct budget *budget);
