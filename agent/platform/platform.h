/* All that the agent asks of the operating system, apart from what it shares with the executable in
 * common/. Another system needs another implementation of this header, and no other change here.
 *
 * A file is a descriptor, which fd_release closes. Unless it says otherwise, a function that fails
 * sets errno, and any function may change errno. */
#pragma once
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <time.h>

/* The process. */

int platform_process_id(void);
unsigned platform_user_id(void);
bool platform_is_being_debugged(void);
bool platform_has_musl(void);

/* A text that tells our space of process ids from those of other containers. */
bool platform_pid_namespace(char *name, size_t size);

/* NAME=VALUE texts, up to a NULL. They need not show later changes. */
char **platform_environment(void);
void platform_set_variable(const char *name, const char *value);
void platform_unset_variable(const char *name);

/* Puts back a text of platform_environment whose variable was unset. */
void platform_restore_variable(char *setting);

/* What the application's last failed call has left on this thread: errno, or GetLastError. The
 * macro puts it back as the scope ends. */
int platform_last_error(void);
void platform_restore_error(const int *saved);
#define KEEP_LAST_ERROR                                                                            \
    __attribute__((cleanup(platform_restore_error), unused)) int last_error = platform_last_error()

/* Time. A sleep ends early if a signal is handled. A thread's CPU time is never 0. */

uint64_t platform_now_ns(void);
struct tm platform_local_time(void);
uint64_t platform_thread_cpu_ns(void);
uint64_t platform_process_cpu_ns(void);
void platform_sleep(uint64_t ns);

/* Threads. */

enum { THREAD_NAME_SIZE = 16 };

/* For platform/mutex.h. Zeros are a free one in glibc, musl and Windows alike, whose recursive
 * locks differ. */
struct plain_lock {
    uint64_t words[6];
};

void platform_lock(struct plain_lock *lock);
void platform_unlock(struct plain_lock *lock);

/* The new thread is never joined, and takes none of the application's signals. */
bool platform_thread_start(void *(*run)(void *argument), void *argument);

/* These concern the calling thread. */
uint32_t platform_thread_id(void);
void platform_thread_name(char name[THREAD_NAME_SIZE]);
void platform_thread_set_name(const char *name);
bool platform_thread_stack(uintptr_t *lowest, size_t *size);

/* There is one handler, set once. It runs at the end of each thread that has called
 * platform_thread_watch_exit, and gets the value given there, which must not be NULL. */
bool platform_set_thread_exit_handler(void (*handler)(void *value));
bool platform_thread_watch_exit(void *value);

/* Memory. On Linux, what is reserved or shared here is left out of dumps. */

/* Keeps the last error, and never faults. */
bool platform_page_is_readable(uintptr_t page);

/* Addresses, or NULL. A part becomes zeros once it is committed, and takes memory once touched. */
void *platform_pages_reserve(size_t size);
bool platform_pages_commit(void *pages, size_t size);

/* Makes committed pages zeros again, and gives their memory back where the system allows. */
void platform_pages_clear(void *pages, size_t size);

/* Gives the heap's free pages back, if it does not do so by itself. */
void platform_heap_trim(void);

/* Maps memory that clrlens has passed to us, perhaps at `place`. It gives NULL unless
 * the memory has this size and can never shrink, since an access beyond its end would be fatal. */
void *platform_shared_map(int memory, size_t size, void *place);

/* Maps in some pages of it, where the system can, so that the first writes to them do not fault. */
void platform_shared_prepare(void *start, size_t size);

/* Lets go of shared memory so that no late write faults. Either private zeros take its place in one
 * step, or it is unmapped if `await_writers` says that no write can come any more. */
void platform_shared_detach(void *place, size_t size, bool (*await_writers)(void));

/* Files. These give -1 on failure, and never wait for a pipe or a device. */

int platform_open_to_read(const char *path);

/* If the file is new, only our user may read it. errno is EISDIR if the path is a folder's. */
int platform_open_to_append(const char *path);

/* One write, so that those of several threads do not mingle. A failure is ignored. */
void platform_append(int file, const void *bytes, size_t size);

bool platform_may_read(const char *path);

/* As struct process_files needs them, in metadata/origins.h. They ignore `context`. */
int platform_resolve_path(const void *context, const char *path);
int platform_resolve_executable(const void *context);

/* The system's log. */

/* Sends entries to this socket, or on Windows this file, in place of the usual log. Call it before
 * any thread may log. */
void platform_system_log_redirect(const char *path);

/* It never waits: an entry is dropped if the log is slow or absent. */
enum { LONGEST_SYSTEM_ENTRY = 4096 };
void platform_system_log_error(const char *text);

/* As the process ends: waits a moment for entries that are still on their way. */
void platform_system_log_flush(void);

/* Libraries, which are never unloaded. */

enum library_fault { LIBRARY_IS_BAD, LIBRARY_NEEDS_OTHER_LIBC, LIBRARY_LACKS_DEPENDENCY };

/* On failure it gives NULL, with the loader's own words in `cause`. */
void *platform_library_open(const char *path, enum library_fault *fault, const char **cause);
void *platform_library_symbol(void *library, const char *name);

/* `bytes` were read from `path`. It gives, as a heap text, the path of a file with those bytes that
 * nobody can change while the process lasts; or NULL. */
char *platform_seal(const char *path, const void *bytes, size_t size);
