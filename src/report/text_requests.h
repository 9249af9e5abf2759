/* The parts of the text report that come from requests, and from the calls that they sent. */
#pragma once
#include <stdio.h>

#include "analysis/call_tree.h"

/* Requests by route, then database commands and HTTP calls by their text and sender. `rows` is the
 * most that any list has. */
void text_print_requests(const struct call_tree *tree, size_t rows, FILE *out);

/* One request's trace id and calls, indented to go under its trigger. */
void text_print_request_calls(const struct capture *capture, const struct request *request,
                              size_t rows, FILE *out);
