#include "host/log.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <syslog.h>
#include <time.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/guid.h"
#include "base/text.h"
#include "settings/engine_names.h"

#define CLIENT_LEVEL_PREFIX CLRIE_PREFIX "LogLevel_"

enum { LONGEST_ENTRY = 4096, MOST_SYSTEM_ENTRIES = 200 };

static int file = -1;
static unsigned levels = CLRLENS_LOG_ERROR;
static struct client_levels {
    char guid[GUID_TEXT_SIZE];
    unsigned levels;
} * client_levels;
static struct sockaddr_un system_log = {AF_UNIX, "/dev/log"};

static unsigned parse_levels(const char *text)
{
    bool all = strcasestr(text, "All");
    return (all || strcasestr(text, "Errors") ? CLRLENS_LOG_ERROR : 0) |
           (all || strcasestr(text, "Messages") ? CLRLENS_LOG_MESSAGE : 0) |
           (all || strcasestr(text, "Dumps") ? CLRLENS_LOG_DUMP : 0);
}

static void read_client_levels(const char *setting)
{
    AUTO(heap_release) char *copy = xstrdup(setting + strlen(CLIENT_LEVEL_PREFIX));
    char *value = copy, *name = strsep(&value, "=");
    struct guid guid;
    if (!value || !guid_parse(name, &guid))
        return;
    struct client_levels own = {.levels = parse_levels(value)};
    guid_format(&guid, own.guid);
    arrput(client_levels, own);
}

void log_open(void)
{
    enum { FLAGS = O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NONBLOCK | O_NOCTTY };
    const char *level = getenv(CLRIE_PREFIX "FileLog"), *socket_path = getenv("CLRLENS_SYSTEM_LOG");
    level = level ? level : getenv(CLRIE_PREFIX "LogLevel");
    levels = level ? parse_levels(level) : levels;
    for (char **setting = environ; *setting; setting++)
        if (text_starts_with(*setting, CLIENT_LEVEL_PREFIX))
            read_client_levels(*setting);
    if (socket_path)
        snprintf(system_log.sun_path, sizeof system_log.sun_path, "%s", socket_path);
    const char *path = getenv(CLRIE_PREFIX "FileLogPath");
    if (!path || !*path)
        return;
    file = open(path, FLAGS, 0600);
    AUTO(heap_release) char *inside = xasprintf("%s/ProfilerLog_%d.txt", path, getpid());
    if (file < 0 && errno == EISDIR)
        file = open(inside, FLAGS, 0600);
    if (file < 0)
        log_line(NULL, CLRLENS_LOG_ERROR, "cannot write the log %s: %s", path, strerror(errno));
}

bool log_is_on(const char *client, enum clrlens_log_level level)
{
    unsigned wanted = levels;
    ARRAY_EACH (own, client_levels)
        if (client && strcmp(own->guid, client) == 0)
            wanted = own->levels;
    return file >= 0 && wanted & level;
}

/* A method's name must not be able to begin an entry, or to steer a terminal. */
static void blank_controls(char *text)
{
    for (; *text; text++)
        if ((unsigned char)*text < ' ')
            *text = ' ';
}

/* Not through syslog(), which may wait, and whose settings are the application's. */
static void tell_system(const char *text)
{
    static _Atomic unsigned count;
    if (count++ >= MOST_SYSTEM_ENTRIES)
        return;
    char entry[LONGEST_ENTRY + 64];
    int length =
        snprintf(entry, sizeof entry, "<%d>clrlens[%d]: %s", LOG_USER | LOG_ERR, getpid(), text);
    AUTO(fd_release) int sender = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    sendto(sender, entry, (size_t)length, MSG_NOSIGNAL, (struct sockaddr *)&system_log,
           sizeof system_log);
}

void log_line_with(const char *client, enum clrlens_log_level level, const char *format,
                   va_list arguments)
{
    bool is_on = log_is_on(client, level);
    if (!is_on && level != CLRLENS_LOG_ERROR)
        return;
    char line[LONGEST_ENTRY + 1] = "";
    struct tm now;
    localtime_r(&(time_t){time(NULL)}, &now);
    size_t start =
        level == CLRLENS_LOG_DUMP
            ? 0
            : strftime(line, sizeof line,
                       level == CLRLENS_LOG_ERROR ? "LogError[%T]:" : "LogMessage[%T]:", &now);
    size_t length = start + (client ? (size_t)sprintf(line + start, "[IM:%s] ", client) : 0);
    vsnprintf(line + length, sizeof line - length, format, arguments);
    blank_controls(line);
    if (level == CLRLENS_LOG_ERROR)
        tell_system(line + start);
    length = strlen(line);
    line[length] = '\n';
    if (is_on)
        (void)!write(file, line, length + 1);
}

void log_line(const char *client, enum clrlens_log_level level, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    log_line_with(client, level, format, arguments);
    va_end(arguments);
}

void log_dump(const char *client, char **lines)
{
    AUTO(array_release) char *text = NULL;
    if (client)
        text_append(&text, "[IM:%s] ", client);
    ARRAY_EACH (line, lines) {
        blank_controls(*line);
        text_append(&text, "%s\n", *line);
    }
    (void)!write(file, text, arrlenu(text));
}
