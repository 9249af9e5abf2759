/* The files in which /proc shows a process. */
#pragma once
#include "os/process.h"

/* A file of its /proc folder as a NUL-terminated growing array, or NULL with errno set. */
char *process_read_file(const struct process *process, const char *name);

/* The first number on a line of its status file, such as "Uid" or "Tgid"; -1 if there is none. */
long process_status_number(const struct process *process, const char *key);
long thread_status_number(const struct process *process, pid_t tid, const char *key);

/* Fields of a stat file, numbered as in proc(5). */
enum {
    STAT_PARENT = 4,
    STAT_FLAGS = 9,
    STAT_KERNEL_TIME = 15,
    STAT_THREADS = 20,
    STAT_START_TIME = 22,
    STAT_START_OF_CODE = 26,
    STAT_PROCESSOR = 39
};

/* A field from 4 up, of the process's stat file or of such a text; 0 if there is none. */
uint64_t process_stat_number(const struct process *process, int field);
uint64_t stat_number(const char *stat, int field);

/* A heap copy of the user's name, or of the number if it has none. */
char *user_name(uid_t user);

/* Oldest first, which is not the order of their ids once those have wrapped around. */
pid_t *process_list_threads_by_age(const struct process *process);
