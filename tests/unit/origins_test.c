#include <fcntl.h>
#include <ftw.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "metadata/origins.h"
#include "unit.h"

static const char shop[] =
    "\xef\xbb\xbf{\"targets\": {\"compile\": {\"Shop/1\": {}}, \"run\": {"
    "  \"Shop/1\": {\"runtime\": {\"Shop.dll\": {}}},"
    "  \"Protos/1\": {\"runtime\": {\"Grpc.Protos.dll\": {}}},"
    "  \"Protos.Reference/1\": {\"runtime\": {\"Grpc.Protos.dll\": {}}},"
    "  \"Vendor/1\": {\"runtime\": {\"Vendor.dll\": {}}},"
    "  \"Agent/1\": {\"runtime\": {\"Datadog.Trace.dll\": {}}},"
    "  \"Tax/2\": {\"runtime\": {\"lib/net8.0/Tax.Rates.dll\": {}},"
    "            \"native\": {\"runtimes/linux-x64/native/libtax.so\": {}}},"
    "  \"pack/8\": {\"runtime\": {\"WindowsBase.dll\": {}}}}},"
    "\"libraries\": {\"Shop/1\": {\"type\": \"project\"}, \"Protos/1\": {\"type\": \"project\"},"
    "  \"Protos.Reference/1\": {\"type\": \"reference\"}, \"Vendor/1\": {\"type\": \"reference\"},"
    "  \"Agent/1\": {\"type\": \"project\"}, \"Tax/2\": {\"type\": \"package\"},"
    "  \"pack/8\": {\"type\": \"runtimepack\"}}}";

/* Stands for a process's root. Its folders are made on demand. */
static char root[] = "/tmp/clrlens-test-XXXXXX";

static int resolve(const void *context, const char *path)
{
    AUTO(heap_release) char *whole = xasprintf("%s%s", (const char *)context, path);
    return open(whole, O_PATH | O_CLOEXEC);
}

static int no_executable(const void *context)
{
    (void)context;
    return -1;
}

static char *deps_path_in(const char *folder)
{
    AUTO(heap_release) char *whole = xasprintf("%s%s", root, folder);
    assert_int_equal(mkdir(whole, 0700), 0);
    return xasprintf("%s/Shop.deps.json", whole);
}

static void deploy(const char *folder, const char *text)
{
    AUTO(heap_release) char *path = deps_path_in(folder);
    AUTO(file_release) FILE *file = fopen(path, "w");
    assert_non_null(file);
    fputs(text, file);
}

static enum code_origin origin_at(const char *path)
{
    AUTO(origins_deinit) struct origins origins = {.files = {resolve, no_executable, root}};
    if (text_ends_with(path, ".so"))
        return origin_of_native(&origins, path);
    return origin_of_method(&origins, path, "Type");
}

TEST(deps_json_decides)
{
    deploy("/app", shop);
    assert_int_equal(origin_at("/app/Shop.dll"), ORIGIN_APPLICATION);
    assert_int_equal(origin_at("/app/Grpc.Protos.dll"), ORIGIN_APPLICATION);
    assert_int_equal(origin_at("/app/Tax.Rates.dll"), ORIGIN_LIBRARY);
    assert_int_equal(origin_at("/app/Vendor.dll"), ORIGIN_LIBRARY);
    assert_int_equal(origin_at("/app/Datadog.Trace.dll"), ORIGIN_LIBRARY);
    assert_int_equal(origin_at("/app/WindowsBase.dll"), ORIGIN_FRAMEWORK);
    assert_int_equal(origin_at("/app/DroppedIn.dll"), ORIGIN_APPLICATION);
    assert_int_equal(origin_at("/app/libtax.so"), ORIGIN_LIBRARY);
    assert_int_equal(origin_at("/app/libours.so"), ORIGIN_APPLICATION);
}

TEST(paths_and_names_decide_without_it)
{
    static const struct {
        const char *path;
        enum code_origin origin;
    } cases[] = {
        {"/srv/Shop.dll", ORIGIN_APPLICATION},
        {"/srv/Pollyanna.dll", ORIGIN_APPLICATION},
        {"/usr/lib/netbox2/Shop.dll", ORIGIN_APPLICATION},
        {"Proxies", ORIGIN_APPLICATION},
        {"/srv/Polly.Core.dll", ORIGIN_LIBRARY},
        {"C:\\srv\\Microsoft.EntityFrameworkCore.dll", ORIGIN_LIBRARY},
        {"C:\\Users\\ada\\.nuget\\packages\\tax\\2.0.0\\lib\\net8.0\\Tax.dll", ORIGIN_LIBRARY},
        {"/srv/runtimes/unix/lib/netstandard2.0/Tax.dll", ORIGIN_LIBRARY},
        {"/srv/runtimes/linux-x64/native/libtax.so", ORIGIN_LIBRARY},
        {"DynamicProxyGenAssembly2", ORIGIN_LIBRARY},
        {"/srv/System.Linq.dll", ORIGIN_FRAMEWORK},
        {"/dotnet/shared/Microsoft.AspNetCore.App/8.0.0/Microsoft.JSInterop.dll", ORIGIN_FRAMEWORK},
        {"Anonymously Hosted DynamicMethods Assembly", ORIGIN_FRAMEWORK},
        {"", ORIGIN_FRAMEWORK},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++)
        if (origin_at(cases[i].path) != cases[i].origin)
            fail_msg("%s is %d", cases[i].path, origin_at(cases[i].path));
}

TEST(a_type_decides_in_an_image_of_many_assemblies)
{
    AUTO(origins_deinit) struct origins origins = {0};
    assert_int_equal(origin_of_method(&origins, "/srv/Shop", "Interop+Sys"), ORIGIN_FRAMEWORK);
    assert_int_equal(origin_of_method(&origins, "/srv/Shop.r2r.dll", "Npgsql.A"), ORIGIN_LIBRARY);
    assert_int_equal(origin_of_method(&origins, "/srv/Shop", "Shop.Cart"), ORIGIN_APPLICATION);
    assert_int_equal(origin_of_method(&origins, "/srv/Shop.dll", "System.A"), ORIGIN_APPLICATION);
}

/* The valid file with one more member: `opening` and `closing`, each `count` times, around a 0. */
static void deploy_padded(const char *folder, const char *opening, const char *closing, int count)
{
    AUTO(array_release) char *text = NULL;
    text_append(&text, "%.*s, \"more\": [", (int)strlen(shop) - 1, shop);
    for (int i = 0; i < 2 * count; i++)
        text_append(&text, "%s%s", i == count ? "0" : "", i < count ? opening : closing);
    text_append(&text, "]}");
    deploy(folder, text);
}

TEST(a_costly_or_damaged_file_is_ignored)
{
    deploy_padded("/padded", "[{},", "]", 10);
    assert_int_equal(origin_at("/padded/Vendor.dll"), ORIGIN_LIBRARY);
    deploy_padded("/deep", "[", "]", 100);
    assert_int_equal(origin_at("/deep/Vendor.dll"), ORIGIN_APPLICATION);
    deploy_padded("/dense", "{},", "", 150000);
    assert_int_equal(origin_at("/dense/Vendor.dll"), ORIGIN_APPLICATION);
    deploy_padded("/large", "                                ", "", DEPS_MOST_BYTES / 32);
    assert_int_equal(origin_at("/large/Vendor.dll"), ORIGIN_APPLICATION);
    deploy("/odd",
           "{\"targets\": {\"a\": {\"b\": {\"runtime\": [1]}, \"c\": 2}}, \"libraries\": 3}");
    assert_int_equal(origin_at("/odd/Npgsql.dll"), ORIGIN_LIBRARY);

    AUTO(heap_release) char *pipe = deps_path_in("/pipe");
    assert_int_equal(mkfifo(pipe, 0600), 0);
    assert_int_equal(origin_at("/pipe/Shop.dll"), ORIGIN_APPLICATION);
}

TEST(each_plug_in_has_its_own_list_however_many_there_are)
{
    AUTO(origins_deinit) struct origins origins = {.files = {resolve, no_executable, root}};
    for (int i = 0; i < 200; i++) {
        AUTO(heap_release) char *folder = xasprintf("/plug-in-%d", i);
        AUTO(heap_release) char *path = xasprintf("%s/Vendor.dll", folder);
        deploy(folder, i % 2 ? shop : "{}");
        assert_int_equal(origin_of_method(&origins, path, "Type"),
                         i % 2 ? ORIGIN_LIBRARY : ORIGIN_APPLICATION);
    }
    assert_true(arrlenu(origins.folders) < 100);
}

static int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *place)
{
    (void)status, (void)kind, (void)place;
    return remove(path);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(deps_json_decides),
        cmocka_unit_test(paths_and_names_decide_without_it),
        cmocka_unit_test(a_type_decides_in_an_image_of_many_assemblies),
        cmocka_unit_test(a_costly_or_damaged_file_is_ignored),
        cmocka_unit_test(each_plug_in_has_its_own_list_however_many_there_are),
    };
    if (!mkdtemp(root))
        return 1;
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    nftw(root, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
    return failures;
}
