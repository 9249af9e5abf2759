/* A filter of `flow`. It must not rule out the module of a method that it matches. */
#include "filter/filter.h"
#include "filter/near_names.h"
#include "fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct filter_subject subject = {"/srv/Shop.dll", "Shop", "Shop.Cart+Line",
                                                  "Shop.Cart+Line.Add.lambda#0"};
    AUTO(heap_release) char *text = fuzz_text(data, size);
    struct error err;
    AUTO(filter_release) struct filter *filter = filter_parse(text, &err);
    if (!filter)
        return 0;
    REQUIRE(!filter_matches(filter, &subject) || filter_may_match_module(filter, subject.module));
    AUTO(near_names_release) struct near_names *names = near_names_create(filter);
    near_names_consider(names, &subject);
    free(near_names_advice(names));
    return 0;
}
