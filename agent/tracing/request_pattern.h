/* The expression of --request. */
#pragma once
#include <stdbool.h>

/* False if it cannot be compiled. */
bool request_pattern_set(const char *translated);
void request_pattern_clear(void);

enum request_match { REQUEST_DIFFERS, REQUEST_MATCHES, REQUEST_UNDECIDED };

/* For probes, at any time. It takes about a millisecond at most. `is_cut` says that the text has
 * lost its end. */
enum request_match request_pattern_match(const char *text, bool is_cut);
