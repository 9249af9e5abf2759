/* The agent imports only DLLs that Windows always takes from its own folder, since the loader would
 * look for any other beside the agent's file first. */
#include "platform/platform.h"

#include <errno.h>
#include <process.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"
#include "base/windows/security.h"
#include "settings/agent_names.h"

#include <psapi.h>

enum { NS_PER_TIME_UNIT = 100 };

/* A thread's stack is otherwise as large as the executable asks, which for IIS is 512 KB or less.
 */
enum { STACK_SIZE = 1536 << 10 };

static DWORD exit_slot = FLS_OUT_OF_INDEXES;
static void (*exit_handler)(void *value);

int platform_process_id(void)
{
    return (int)GetCurrentProcessId();
}

unsigned platform_user_id(void)
{
    return sid_number(own_sid());
}

bool platform_is_being_debugged(void)
{
    return IsDebuggerPresent();
}

bool platform_has_musl(void)
{
    return false;
}

bool platform_pid_namespace(char *name, size_t size)
{
    return snprintf(name, size, "%s", ONLY_PID_NAMESPACE) > 0;
}

char **platform_environment(void)
{
    static char **settings;
    if (settings)
        return settings;
    wchar_t *block = GetEnvironmentStringsW();
    for (const wchar_t *at = block; at && *at; at += wcslen(at) + 1)
        arrput(settings, text_from_wide(at));
    arrput(settings, NULL);
    if (block)
        FreeEnvironmentStringsW(block);
    return settings;
}

void platform_set_variable(const char *name, const char *value)
{
    AUTO(heap_release) wchar_t *wide_name = wide_from_text(name);
    AUTO(heap_release) wchar_t *wide_value = value ? wide_from_text(value) : NULL;
    SetEnvironmentVariableW(wide_name, wide_value);
}

void platform_unset_variable(const char *name)
{
    platform_set_variable(name, NULL);
}

void platform_restore_variable(char *setting)
{
    AUTO(heap_release) char *copy = xstrdup(setting);
    char *value = copy, *name = strsep(&value, "=");
    platform_set_variable(name, value);
}

/* The application has another C library than ours, and so another errno. */
int platform_last_error(void)
{
    return (int)GetLastError();
}

void platform_restore_error(const int *saved)
{
    SetLastError((DWORD)*saved);
}

uint64_t platform_now_ns(void)
{
    LARGE_INTEGER count, rate;
    QueryPerformanceCounter(&count);
    QueryPerformanceFrequency(&rate);
    uint64_t ticks = (uint64_t)count.QuadPart, per_second = (uint64_t)rate.QuadPart;
    return ticks / per_second * SECOND + ticks % per_second * SECOND / per_second;
}

struct tm platform_local_time(void)
{
    struct tm now = {0};
    localtime_s(&now, &(time_t){time(NULL)});
    return now;
}

/* It moves in steps of 15.6 ms, which sums of many differences average out. */
uint64_t platform_thread_cpu_ns(void)
{
    FILETIME created, ended, kernel = {0}, user = {0};
    GetThreadTimes(GetCurrentThread(), &created, &ended, &kernel, &user);
    return 1 + (file_time_ticks(kernel) + file_time_ticks(user)) * NS_PER_TIME_UNIT;
}

uint64_t platform_process_cpu_ns(void)
{
    FILETIME created, ended, kernel = {0}, user = {0};
    GetProcessTimes(GetCurrentProcess(), &created, &ended, &kernel, &user);
    return (file_time_ticks(kernel) + file_time_ticks(user)) * NS_PER_TIME_UNIT;
}

void platform_sleep(uint64_t ns)
{
    Sleep((DWORD)howmany(ns, MILLISECOND));
}

void platform_lock(struct plain_lock *lock)
{
    AcquireSRWLockExclusive((SRWLOCK *)lock);
}

void platform_unlock(struct plain_lock *lock)
{
    ReleaseSRWLockExclusive((SRWLOCK *)lock);
}

struct thread_start {
    void *(*run)(void *argument);
    void *argument;
};

static unsigned WINAPI run_thread(void *context)
{
    struct thread_start start = *(struct thread_start *)context;
    free(context);
    start.run(start.argument);
    return 0;
}

bool platform_thread_start(void *(*run)(void *argument), void *argument)
{
    struct thread_start *start = malloc(sizeof *start);
    if (!start)
        return false;
    *start = (struct thread_start){run, argument};
    AUTO(handle_release)
    HANDLE thread = (HANDLE)_beginthreadex(NULL, STACK_SIZE, run_thread, start,
                                           STACK_SIZE_PARAM_IS_A_RESERVATION, NULL);
    if (!thread)
        free(start);
    return thread;
}

uint32_t platform_thread_id(void)
{
    return GetCurrentThreadId();
}

/* Windows Server 2016 has the functions for names only in this DLL. Looking them up may take the
 * loader's lock, for which a probe must not wait. */
static HRESULT(WINAPI *get_description)(HANDLE thread, wchar_t **name);
static HRESULT(WINAPI *set_description)(HANDLE thread, const wchar_t *name);

static __attribute__((constructor)) void find_name_functions(void)
{
    HMODULE base = GetModuleHandleW(L"kernelbase.dll");
    get_description = platform_library_symbol(base, "GetThreadDescription");
    set_description = platform_library_symbol(base, "SetThreadDescription");
}

void platform_thread_name(char name[THREAD_NAME_SIZE])
{
    wchar_t *wide;
    char whole[3 * THREAD_NAME_SIZE + 1] = "";
    if (get_description && SUCCEEDED(get_description(GetCurrentThread(), &wide))) {
        int count = (int)wcsnlen(wide, THREAD_NAME_SIZE);
        WideCharToMultiByte(CP_UTF8, 0, wide, count, whole, sizeof whole - 1, NULL, NULL);
        LocalFree(wide);
    }
    whole[THREAD_NAME_SIZE - 1] = 0;
    text_drop_cut_character(whole);
    memcpy(name, whole, THREAD_NAME_SIZE);
}

void platform_thread_set_name(const char *name)
{
    wchar_t wide[THREAD_NAME_SIZE];
    if (set_description && MultiByteToWideChar(CP_UTF8, 0, name, -1, wide, THREAD_NAME_SIZE))
        set_description(GetCurrentThread(), wide);
}

bool platform_thread_stack(uintptr_t *lowest, size_t *size)
{
    ULONG_PTR low, high;
    GetCurrentThreadStackLimits(&low, &high);
    *lowest = low;
    *size = high - low;
    return true;
}

static void WINAPI end_thread(void *value)
{
    exit_handler(value);
}

/* Such a callback runs before thread-local variables are freed. */
bool platform_set_thread_exit_handler(void (*handler)(void *value))
{
    exit_handler = handler;
    exit_slot = FlsAlloc(end_thread);
    return exit_slot != FLS_OUT_OF_INDEXES;
}

bool platform_thread_watch_exit(void *value)
{
    return FlsSetValue(exit_slot, value);
}

static bool allows_reading(DWORD protection)
{
    DWORD readable = PAGE_READONLY | PAGE_READWRITE | PAGE_WRITECOPY | PAGE_EXECUTE_READ |
                     PAGE_EXECUTE_READWRITE | PAGE_EXECUTE_WRITECOPY;
    return protection & readable && !(protection & PAGE_GUARD);
}

/* VirtualQuery measures the whole region, which is slow in a large heap. So it is asked only about
 * pages that are not resident. */
bool platform_page_is_readable(uintptr_t page)
{
    KEEP_LAST_ERROR;
    PSAPI_WORKING_SET_EX_INFORMATION resident = {.VirtualAddress = (void *)page};
    if (K32QueryWorkingSetEx(GetCurrentProcess(), &resident, sizeof resident) &&
        resident.VirtualAttributes.Valid)
        return allows_reading(resident.VirtualAttributes.Win32Protection);
    MEMORY_BASIC_INFORMATION region;
    return VirtualQuery((void *)page, &region, sizeof region) && region.State == MEM_COMMIT &&
           allows_reading(region.Protect);
}

void *platform_pages_reserve(size_t size)
{
    return VirtualAlloc(NULL, size, MEM_RESERVE, PAGE_NOACCESS);
}

bool platform_pages_commit(void *pages, size_t size)
{
    return VirtualAlloc(pages, size, MEM_COMMIT, PAGE_READWRITE);
}

/* They stay committed, since a late probe may still write to them. */
void platform_pages_clear(void *pages, size_t size)
{
    memset(pages, 0, size);
}

void platform_heap_trim(void)
{
}

/* A section never shrinks, and a view cannot be larger than it. */
void *platform_shared_map(int memory, size_t size, void *place)
{
    (void)place;
    return MapViewOfFile(LongToHandle(memory), FILE_MAP_READ | FILE_MAP_WRITE, 0, 0, size);
}

void platform_shared_prepare(void *start, size_t size)
{
    (void)start;
    (void)size;
}

/* Windows cannot replace a view in one step. */
void platform_shared_detach(void *place, size_t size, bool (*await_writers)(void))
{
    (void)size;
    if (await_writers())
        UnmapViewOfFile(place);
}
