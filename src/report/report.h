/* A finished capture as a page or as text. `baseline` is a capture to compare with, or NULL. */
#pragma once
#include <stdio.h>

#include "capture/capture.h"

/* One self-contained file. A failure leaves whatever `path` held. */
bool report_write_html(const struct capture *capture, const struct capture *baseline,
                       const char *path, struct error *err);

/* What was recorded and how, losses, findings, and the hottest methods; if next to nothing ran,
 * where threads waited. Then the events, summed. */
void report_print_summary(const struct capture *capture, FILE *out);

/* The summary at more length, then counters, folded stacks and the comparison. */
void report_print_text(const struct capture *capture, const struct capture *baseline, FILE *out);
