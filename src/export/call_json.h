/* Traced calls as lines of JSON. */
#pragma once
#include "capture/call.h"
#include "capture/capture.h"

/* Zero it but for `tables`. */
struct call_json {
    const struct tables *tables;
    char **methods; /* by frame: the fields that name it */
    char *line;
};

void call_json_deinit(struct call_json *json);

/* A whole line, with its newline, as a growing text that is valid until the next call. */
const char *call_json_line(struct call_json *json, const struct call *call);

/* A capture's call. A value that is not JSON on one line, as a damaged file may have, is "?". */
struct call call_from_record(const struct call_record *record);
