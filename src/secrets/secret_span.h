#pragma once
#include <stdbool.h>
#include <stddef.h>

/* Where a secret lies in a text. */
struct secret_span {
    size_t start, end;
    bool is_json_number; /* its mask needs quotes, if the text is to stay JSON */
};
