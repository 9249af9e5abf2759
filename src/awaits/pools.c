#include "awaits/pools.h"

#include "base/alloc.h"
#include "base/text.h"
#include "util/sql_text.h"

/* A pool's own method is among this many innermost ones of a chain that waits for it. */
enum { WAITING_DEPTH = 4 };

enum { CONNECTIONS_ASKED = 9, LONGEST_COMMAND = 200 };

static uint32_t name_http_pool(struct object_reader *reader, uint64_t pool)
{
    uint64_t origin = reader_pointer(reader, pool, "_originAuthority");
    AUTO(heap_release) char *host = reader_text(reader, reader_pointer(reader, origin, "IdnHost"));
    AUTO(heap_release)
    char *name = xasprintf("the HTTP pool for %s:%u", host, reader_int(reader, origin, "Port"));
    return tables_add_string(reader->tables, name);
}

/* The settings are properties, which have fields of their own before Npgsql 10. */
static uint32_t name_database_pool(struct object_reader *reader, uint64_t pool)
{
    uint64_t settings = reader_pointer(reader, pool, "Settings");
    uint64_t host =
        reader_pointer(reader, settings, "_host") | reader_pointer(reader, settings, "Host");
    uint64_t database = reader_pointer(reader, settings, "_database") |
                        reader_pointer(reader, settings, "Database");
    AUTO(heap_release) char *host_text = reader_text(reader, host);
    AUTO(heap_release) char *database_text = reader_text(reader, database);
    AUTO(heap_release)
    char *name = xasprintf("the Npgsql pool for %s/%s", host_text, database_text);
    return tables_add_string(reader->tables, name);
}

/* Each connection keeps its reader, and that its last command. Of a few connections, most must
 * agree. */
static uint32_t find_last_command(struct object_reader *reader, uint64_t pool)
{
    uint64_t connectors = reader_pointer(reader, pool, "Connectors");
    uint32_t count = MIN(array_length(reader->heap, connectors), CONNECTIONS_ASKED);
    uint32_t texts[CONNECTIONS_ASKED];
    for (uint32_t i = 0; i < count; i++) {
        uint64_t data =
            reader_pointer(reader, array_object(reader->heap, connectors, i), "DataReader");
        uint64_t command = reader_pointer(reader, data, "Command");
        AUTO(heap_release)
        char *text = reader_text(reader, reader_pointer(reader, command, "_commandText"));
        AUTO(heap_release) char *sql = sql_without_values(text, LONGEST_COMMAND);
        texts[i] = tables_add_string(reader->tables, sql);
        uint32_t equal = 0;
        for (uint32_t j = 0; j <= i; j++)
            equal += texts[j] == texts[i];
        if (2 * equal > count)
            return texts[i];
    }
    return 0;
}

static struct pool_use find_wait(struct object_reader *reader, uint64_t holder,
                                 enum awaited_kind kind, uint64_t *pool)
{
    bool is_http = kind == AWAITED_SOURCE;
    *pool = reader_find_held(reader, holder, is_http ? ROLE_HTTP_POOL : ROLE_DATABASE_POOL);
    uint32_t size = is_http ? reader_int(reader, *pool, "_maxHttp11Connections")
                            : reader_int(reader, *pool, "MaxConnections");
    uint32_t open = is_http ? reader_int(reader, *pool, "_associatedHttp11ConnectionCount")
                            : reader_int(reader, *pool, "_numConnectors");
    if (!size || open < size)
        return (struct pool_use){0};
    if (is_http)
        return (struct pool_use){name_http_pool(reader, *pool), size, 0};
    return (struct pool_use){name_database_pool(reader, *pool), size,
                             find_last_command(reader, *pool)};
}

/* The application's own methods may keep a database connection open while they await other things.
 */
static uint32_t find_use(struct object_reader *reader, const struct async_frame *at)
{
    struct frame frame = tables_frame(reader->tables, at->frame);
    const char *method = tables_string(reader->tables, frame.name);
    if (text_starts_with(method, "System.Net.Http.HttpConnection.")) {
        uint64_t connection = reader_find_held(reader, at->holder, ROLE_HTTP_CONNECTION);
        return connection ? name_http_pool(reader, reader_pointer(reader, connection, "_pool")) : 0;
    }
    if (!(reader->roles_met >> ROLE_DATABASE_CONNECTOR & 1) ||
        (!frame.application && !text_starts_with(method, "Npgsql.")))
        return 0;
    uint64_t connector = reader_find_held(reader, at->holder, ROLE_DATABASE_CONNECTOR);
    if (!connector) {
        uint64_t connection = reader_find_held(reader, at->holder, ROLE_DATABASE_CONNECTION);
        connector = reader_pointer(reader, connection, "Connector");
    }
    uint64_t pool = reader_pointer(reader, connector, "DataSource");
    return pool ? name_database_pool(reader, pool) : 0;
}

struct pool_use pool_use_of(struct object_reader *reader, const struct async_frame *frames,
                            struct awaited *awaited)
{
    bool may_wait = awaited->kind == AWAITED_SOURCE || awaited->kind == AWAITED_CHANNEL;
    for (size_t i = 0; may_wait && i < MIN(arrlenu(frames), WAITING_DEPTH); i++) {
        const char *method = tables_frame_name(reader->tables, frames[i].frame);
        if (!text_starts_with(method, "System.Net.Http.HttpConnectionPool.") &&
            !text_starts_with(method, "Npgsql.PoolingDataSource."))
            continue;
        uint64_t pool;
        struct pool_use use = find_wait(reader, frames[i].holder, awaited->kind, &pool);
        if (!use.name)
            continue;
        AUTO(heap_release) char *type = names_type(reader->heap.names, reader_type(reader, pool));
        AUTO(heap_release)
        char *detail = xasprintf("a connection of %s", tables_string(reader->tables, use.name));
        *awaited = (struct awaited){AWAITED_POOL, tables_add_string(reader->tables, type),
                                    tables_add_string(reader->tables, detail)};
        return use;
    }
    ARRAY_EACH (frame, frames) {
        uint32_t name = find_use(reader, frame);
        if (name)
            return (struct pool_use){.name = name};
    }
    return (struct pool_use){0};
}
