#pragma once
#include <stdint.h>

/* The number of a status that .NET has written as text: "404", or "NotFound" for an
 * HttpStatusCode. 0 for anything else. */
uint32_t http_status_named(const char *text);
