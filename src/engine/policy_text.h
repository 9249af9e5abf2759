/* Edits the lists of a valid policy in its text, a growing array. All else stays as it was written,
 * and so does every comment. */
#pragma once
#include <stddef.h>

/* Makes the list too, if there is none. */
void policy_text_add_entry(char **text, const char *list, const char *entry);

/* The list must have an entry at that position. */
void policy_text_remove_entry(char **text, const char *list, size_t position);

void policy_text_remove_list(char **text, const char *list);
