/* A deps.json, or a single-file app that holds one. */
#include "fuzz.h"
#include "metadata/deps.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct buffer_memory file = buffer_memory_over(0, data, size);
    AUTO(deps_deinit) struct deps deps = {0};
    deps_add(&deps, &file.memory, 0, size);
    deps_add_bundled(&deps, &file.memory);
    REQUIRE(deps.bytes_read <= DEPS_MOST_BYTES);
    for (uint32_t id = 0; id < deps.names.count; id++)
        REQUIRE(deps_origin(&deps, interner_key(&deps.names, id)) <= ORIGIN_APPLICATION);
    return 0;
}
