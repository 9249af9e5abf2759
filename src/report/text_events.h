/* A capture's triggers, marks, events and counters as text. No list has more than `rows` rows. */
#pragma once
#include <stdio.h>

#include "analysis/call_tree.h"

/* Each trigger with its cause, and the marks. */
void text_print_triggers(const struct capture *capture, size_t rows, FILE *out);

/* Requests and their calls, exceptions, GCs, events and log messages, each summed by name. */
void text_print_entries(const struct call_tree *tree, size_t rows, FILE *out);

/* `asked_only` leaves out those that every capture has. */
void text_print_counters(const struct capture *capture, bool asked_only, FILE *out);
