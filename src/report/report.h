/* A finished capture as a page or as text. `baseline` is a capture to compare with, or NULL. */
#pragma once
#include <stdio.h>

#include "capture/capture.h"
#include "os/output.h"

/* One self-contained file. A failure leaves whatever `path` held. */
bool report_write_html(const struct capture *capture, const struct capture *baseline,
                       const char *path, struct error *err);

/* The same in steps, for a caller that must know the file's size first. report_pack gives the
 * page's data as a growing array. The size for NULL is that of the page alone. */
uint8_t *report_pack(const struct capture *capture, const struct capture *baseline);
uint64_t report_html_size(const uint8_t *packed);
bool report_publish_html(const uint8_t *packed, struct output *out, struct error *err);

/* What was recorded and how, losses, findings, and the hottest methods; if next to nothing ran,
 * where threads waited. Then the events, summed, and the counters that were asked for. */
void report_print_summary(const struct capture *capture, FILE *out);

/* The summary at more length, then counters, folded stacks and the comparison. */
void report_print_text(const struct capture *capture, const struct capture *baseline, FILE *out);
