/* What `heap` reads from processes or a dump. */
#pragma once
#include "capture/record.h"
#include "memory/survey.h"

struct heap_subject {
    struct clr *clr;
    struct process_info process;
    struct survey_baseline baseline;
    bool has_baseline;
    struct heap_summary summary;
    char **notes; /* a growing array of heap texts */
};

/* Both may be given to the deinit function after a failure. `folders` is a growing array. */
bool heap_subject_attach(struct heap_subject *subject, pid_t pid, struct tables *tables,
                         struct error *err);
bool heap_subject_open_dump(struct heap_subject *subject, const char *path,
                            const char *const *folders, struct tables *tables, struct error *err);
void heap_subject_deinit(struct heap_subject *subject);

/* The first of two looks, and the last or only one. */
bool heap_subject_begin(struct heap_subject *subject, const struct survey_options *options,
                        struct tables *tables, struct error *err);
bool heap_subject_take(struct heap_subject *subject, const struct survey_options *options,
                       struct tables *tables, struct error *err);

/* Sends its summary and its notes, as records of that time. `from` holds its ids. */
void heap_subject_send(const struct heap_subject *subject, uint64_t time_ns,
                       const struct tables *from, struct tables *into, struct sink *sink);

/* Takes a summary with roots of each of a growing array of processes, for a capture. A failure
 * becomes a note. It shares nothing with other threads. */
struct heap_set {
    struct tables tables;
    struct heap_subject *subjects;
};

void heap_set_take(struct heap_set *set, const pid_t *pids);
void heap_set_send(const struct heap_set *set, uint64_t time_ns, struct tables *into,
                   struct sink *sink);
void heap_set_deinit(struct heap_set *set);
