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
