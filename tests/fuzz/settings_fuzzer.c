/* A plug-in's configuration, a policy, or a signature. */
#include <fcntl.h>

#include "engine/policy_edit.h"
#include "fuzz.h"
#include "loading/signature.h"
#include "settings/config.h"
#include "settings/engine_names.h"
#include "settings/policy.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *path = fuzz_file("plugin.minisig", data, size);
    struct error err;
    AUTO(configs_release) struct plugin_config *plugins = NULL;
    REQUIRE(config_read(open(path, O_RDONLY), path, &plugins, &err) == (plugins != NULL));
    json_auto_t *policy = policy_read(path, &err);
    if (policy)
        policy_admits(policy, (const char *[]){CLRIE_GUID, "CallCounter", NULL});
    AUTO(array_release) char *text = policy ? policy_read_text(path, &err) : NULL;
    AUTO(array_release) char *edited = text ? policy_edit_text(text, "a", size % 2, &err) : NULL;
    json_auto_t *new_policy = edited ? policy_parse(edited, &err) : NULL;
    REQUIRE(!policy == !new_policy);
    json_auto_t *keys =
        json_pack("[s]", "RWQAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAAA");
    REQUIRE(!signature_check("plugin", NULL, keys, &err));
    return 0;
}
