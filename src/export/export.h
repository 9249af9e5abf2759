/* Writes a capture for other tools. Each format is defined in the file of its name, and described
 * in docs/export.md. Failed writes show in ferror(out). */
#pragma once
#include <stdio.h>

#include "capture/capture.h"

void export_collapsed(const struct capture *capture, enum time_mode mode, FILE *out);
void export_jsonl(const struct capture *capture, enum time_mode mode, FILE *out);
void export_speedscope(const struct capture *capture, enum time_mode mode, FILE *out);
void export_chrome(const struct capture *capture, enum time_mode mode, FILE *out);
void export_pprof(const struct capture *capture, enum time_mode mode, FILE *out);
void export_nettrace(const struct capture *capture, enum time_mode mode, FILE *out);

/* A capture stores a stack once, and equal samples as a count. Exports spell them out, so a tiny
 * capture can ask for terabytes. These tell how many bytes an export takes at the least, in a time
 * that grows only with the capture. For pprof, that is before compression. */
double export_collapsed_size(const struct capture *capture, enum time_mode mode);
double export_jsonl_size(const struct capture *capture, enum time_mode mode);
double export_speedscope_size(const struct capture *capture, enum time_mode mode);
double export_chrome_size(const struct capture *capture, enum time_mode mode);
double export_pprof_size(const struct capture *capture, enum time_mode mode);
double export_nettrace_size(const struct capture *capture, enum time_mode mode);
