#include "secrets/secrets.h"

#include <jansson.h>

#include "base/text_add.h"
#include "capture/capture.h"
#include "os/process.h"
#include "secrets/known_secrets.h"
#include "unit.h"

/* Tokens are joined from parts, so that scanners of source code do not take them for real. */
// clang-format off
#define RANDOM "Zq7Lm2Xv" "9Rt4Kp8W" "n3Hc6Yb1"
#define JWT "ey" "JhbGciOiJub25lIn0." "ey" "JzdWIiOiJhZGEifQ." RANDOM
#define PEM(line) "-----" line " RSA PRIVATE" " KEY-----"
// clang-format on

/* In an example, each secret stands between « and ». Replaces those marks, and perhaps what lies
 * between them. */
static char *spell(const char *example, bool is_masked)
{
    char *text = NULL;
    text_add(&text, "");
    for (const char *open; (open = strstr(example, "«"));) {
        const char *secret = open + strlen("«"), *close = strstr(secret, "»");
        text_add_part(&text, example, (size_t)(open - example));
        if (is_masked)
            text_add(&text, "***");
        else
            text_add_part(&text, secret, (size_t)(close - secret));
        example = close + strlen("»");
    }
    text_add(&text, example);
    return text;
}

static bool masks_as(const char *text, const char *expected)
{
    AUTO(heap_release) char *masked = secrets_masked_copy(text);
    if (strcmp(masked, expected) != 0)
        print_error("%s\n  gave     %s\n  and not  %s\n", text, masked, expected);
    return strcmp(masked, expected) == 0;
}

static char *quote_as_json(const char *text)
{
    json_auto_t *object = json_pack("{ss}", "message", text);
    return json_dumps(object, JSON_ENSURE_ASCII);
}

/* Each must also hold for a second masking, and inside a string of JSON. */
static void check_examples(const char *const *examples)
{
    bool all_right = true;
    for (; *examples; examples++) {
        AUTO(array_release) char *text = spell(*examples, false);
        AUTO(array_release) char *expected = spell(*examples, true);
        AUTO(heap_release) char *json = quote_as_json(text);
        AUTO(heap_release) char *expected_json = quote_as_json(expected);
        all_right &= masks_as(text, expected) && masks_as(expected, expected) &&
                     masks_as(json, expected_json);
    }
    assert_true(all_right);
}

#define CHECK(...) check_examples((const char *const[]){__VA_ARGS__, NULL})

// clang-format off
TEST(command_lines)
{
    CHECK("Shop --redis-password «plum» --port 80",
          "Shop --password=«plum» -v",
          "Shop --password «-plum» -v",
          "Shop --password \"«plum kettle»\" -v",
          "Shop \"--password=«plum kettle»\" -v",
          "Shop --Jwt:Key=«plum» --Shipping:ApiKey «plum»",
          "Shop -token «plum» /p:Password=«plum»",
          "env PGPASSWORD=«plum» AWS_SECRET_ACCESS_KEY=«a/b+c» DB_PASS=«plum» psql",
          "Shop --db Host=db;Password=«plum» --port 80");
}

TEST(connection_strings)
{
    CHECK("Host=db;Password=«plum»;Maximum Pool Size=20",
          "Server=db; Pwd=«plum»; Database=shop",
          "Server=db;Password=«plum kettle»;Database=shop",
          "Data Source=db;Password=«plum kettle»",
          "Password=«plum kettle»;Host=db",
          "Server=db;Password='«pl;um''s»';Database=shop",
          "Driver=x;PWD={«pl;um}}s»};UID=ada",
          "Server=db;Password=«p&l,u;m#'1»;Database=shop",
          "Server=db;Password = «plum»;Database=shop",
          "Cannot open Host=db;Password=«plum» after 3 tries.",
          "Cannot open 'Host=db;Password=«plum»'.",
          "cache:6379,password=«plum»,ssl=true",
          "AccountName=shop;AccountKey=«" RANDOM "+/==»;EndpointSuffix=example",
          "Endpoint=sb://bus/;SharedAccessKeyName=root;SharedAccessKey=«" RANDOM "=»");
}

TEST(urls)
{
    CHECK("GET http://carrier:81/quote?to=1011&api_key=«plum»&fast=1 failed",
          "See (https://a.example/?access_token=«plum»).",
          "https://a.example/b?sv=1&sig=«" RANDOM "%3D»&se=2",
          "https://a.example/b?code=«" RANDOM "»&key=«" RANDOM "»",
          "/login?next=%2Fcart%3Ftoken%3D«plum»%26page%3D2",
          "postgres://ada:«plum»@db:5432/shop",
          "amqp://ada:«pl/u#m»@queue/shop and redis://:«1@3»@cache",
          "https://«" RANDOM "»@git.example/shop.git",
          "https://hooks.slack.com/" "services/«T0/B0/" RANDOM "» failed",
          "/reset/«" JWT "»/confirm");
}

TEST(headers)
{
    CHECK("Authorization: Bearer «" JWT "»",
          "Authorization: Bearer «plum»\r\nHost: shop",
          "Proxy-Authorization: Basic «YWRhOnBsdW0=»",
          "Authorization: Digest «username=\"ada\", response=\"1f\"»\nHost: shop",
          "Authorization: «" RANDOM "»",
          "Authorization: Custom «" RANDOM "»",
          "X-Api-Key: «" RANDOM "», Accept: */*",
          "Cookie: «session=plum; .Shop.Auth=kettle»\nHost: shop",
          "Headers[Authorization] = Bearer «plum»",
          "rejected Bearer «" RANDOM "» and Basic «YWRhOnBsdW0=».");
}

TEST(json_and_xml)
{
    CHECK("{\"user\":\"ada\",\"password\":\"«pl\\\"um»\",\"age\":3}",
          "{\"client_secret\": \"«plum»\", \"url\": \"/a?token=«plum»\"}",
          "{\"credentials\":{\"$type\":\"Shop.Login\",\"keys\":[\"«a»\",\"«b»\"]},\"user\":\"ada\"}",
          "{\"args\":[\"--password\",\"«plum»\",\"--port\",\"80\"]}",
          "[{\"Key\":\"Password\",\"Value\":\"«plum»\"},{\"Key\":\"User\",\"Value\":\"ada\"}]",
          "{\"ConnectionString\":\"Host=db;Password=«plum»\",\"port\":1}",
          "Body: {\"password\":\"«plum kettle»\",\"token\":\"«plum»\",\"user\":\"ada\"}",
          "Body: {\\\"password\\\":\\\"«pl\\\\\\\"um»\\\",\\\"user\\\":\\\"ada\\\"}",
          "{'api_key': '«plum»'}",
          "Login { User = ada, Password = «plum» }",
          "<login><Password>«plum kettle»</Password></login>",
          "<add key=\"ApiKey\" value=\"«plum»\"/>");
    assert_true(masks_as("{\"cvv\":123,\"count\":4}", "{\"cvv\":\"***\",\"count\":4}"));
}

TEST(sentences)
{
    CHECK("Wrong password: «plum»",
          "Wrong password '«plum»' for ada",
          "Invalid API key: «" RANDOM "».",
          "Refreshing with token «" RANDOM "» now",
          "pâté password=«pâté😀» ≠ «" JWT "»",
          "UPDATE users SET password = '«plum»' WHERE id = 1");
}

TEST(keys_and_prefixes)
{
    CHECK(PEM("BEGIN") "«\nMIIE\n" RANDOM "\n»" PEM("END") " is bad",
          "private_key=" PEM("BEGIN") "«\\nMIIE\\n»" PEM("END"),
          "a «gh" "p_" RANDOM "», «github" "_pat_11_" RANDOM "» and «gl" "pat-" RANDOM "».",
          "«xo" "xb-1-2-" RANDOM "» «sk" "_live_" RANDOM "» «sk" "-" RANDOM "» «np" "m_" RANDOM "»",
          "«AK" "IAABCDEFGHIJKLMNOP» «AI" "za" RANDOM "» «Cf" "DJ8" RANDOM "»",
          "Bearer%20«" RANDOM "» and line\\n«" JWT "»");
}

TEST(text_that_was_cut_inside_a_secret)
{
    CHECK("Host=db;Password=«pl»",
          "Host=db;Password=«pl»… (300 characters)",
          "{\"user\":\"ada\",\"password\":\"«plum ket»",
          "<login><Password>«plum ket»",
          "postgres://ada:«plu»",
          "postgres://ada:«plu»… (300 characters)",
          "sent «ey" "Jhb»",
          "sent «gh" "p_Zq7»",
          PEM("BEGIN") "«\nMIIE»");
}

TEST(lookalikes_stay)
{
    CHECK("Shop.Accounts.ResetPassword(string password, CancellationToken cancellationToken)",
          "(SecurityToken x509SecurityToken2, Token token1)",
          "Shop.Login.get_Password Token::Parse(char const*) sk_X509_pop_free",
          "<Password>k__BackingField", "Shop.Login+<GetToken>d__3.MoveNext",
          "cancellationToken: CancellationToken, cancellationToken=None",
          "{\"cancellationToken\":{\"$type\":\"T\"},\"MethodToken\":100663297,\"token\":7}",
          "{\"password\":null,\"hasPassword\":true,\"secret\":\"\",\"key\":\"42\"}",
          "{\"MethodSignature\":\"void (int32)\",\"tokens\":{\"length\":2}}",
          "Cache miss for key=42, key=product:1234567890123456789 and /a?key=42&code=NL",
          "Shop, Version=1.0.0.0, Culture=neutral, PublicKeyToken=b77a5c561934e089",
          "Unexpected token: '}'. Unexpected token 'else' at 3. Bad token: 0x06000012",
          "Failed to refresh token: Connection refused",
          "password authentication failed for user \"store\"",
          "Password: must have 8 characters; --password is required",
          "PasswordLength=12 MaxTokens=100 token_type=Bearer bypass=1 Password=;Host=db",
          "PWD=/home/ada token == null password=null",
          "Microsoft.AspNetCore.Authorization: Policy failed",
          "Shop.BadPassword: Try again",
          "Bearer was not authenticated. WWW-Authenticate: Bearer error=\"invalid_token\"",
          "Basic HttpClient settings",
          "POST /token 200, GET /reset-password took 3 s",
          "http://auth:8080/a@b http://[::1]:80 http://+:80;https://+:443 ssh://git@host/a",
          "http://localhost:5000",
          "Shop --no-password file --password-file /run/a --token --verbose",
          "WHERE \"Password\" = @p0 AND token = $1",
          "/src/Secret/Token.cs:12 List<Token> sk-SK npm_config_user_agent ASIA_PACIFIC",
          "-----BEGIN CERTIFICATE-----\nMIIE\n-----END CERTIFICATE-----",
          "trace 4bf92f3577b34da6a3ce929d0e0e4736 id 0f8fad5b-d9cb-469f-a165-70867728950e");
}
// clang-format on

TEST(a_word_of_a_command_is_masked_whole)
{
    static const char *const examples[] = {
        "/srv/token",   "run",
        "--password",   "«plum kettle;a=b»",
        "/Jwt:Key",     "«plum»",
        "--pwd=«a b.»", "Db:Password=«a b»",
        "--token",      "--db=Host=db;Password=«a b»",
        "--name",       "Password=«a»;Host=db",
    };
    AUTO(strings_release) char **words = NULL;
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        AUTO(array_release) char *word = spell(examples[i], false);
        arrput(words, xstrdup(word));
    }
    secrets_mask_command(words);
    for (size_t i = 0; i < COUNT_OF(examples); i++) {
        AUTO(array_release) char *expected = spell(examples[i], true);
        assert_string_equal(words[i], expected);
    }
}

/* A rule that read to the end and then gave up would take hours over any of these. */
TEST(repeating_the_start_of_a_secret_is_no_burden)
{
    static const char *const starts[] = {
        "sk-",     "a://b:",   "a://b:c/",    "token ",     "token: '", "token=Digest ",
        "<token>", "pwd=",     "\\",          "BEGIN ",     "Bearer ",  "key-",
        "[\"\\\\", "auth: a ", "cookie: a; ", "--token --", ";pwd=a b",
    };
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        AUTO(array_release) char *text = NULL;
        while (arrlenu(text) < 2 << 20)
            text_add(&text, starts[i]);
        text_add(&text, "\n password=plum");
        AUTO(heap_release) char *masked = secrets_masked_copy(text);
        assert_null(strstr(masked, "plum"));
    }
}

TEST(a_generated_secret_of_a_command_is_known_afterwards)
{
    AUTO(strings_release) char **words = NULL;
    arrput(words, xstrdup("--token=" RANDOM));
    arrput(words, xstrdup("--password=database"));
    assert_false(known_secrets_contain(RANDOM, strlen(RANDOM)));
    secrets_mask_command(words);
    assert_true(known_secrets_contain(RANDOM, strlen(RANDOM)));
    assert_false(known_secrets_contain(RANDOM, strlen(RANDOM) - 1));
    assert_false(known_secrets_contain("database", strlen("database")));
}

TEST(tables_show_masked_text_and_keep_the_rest_for_triggers)
{
    AUTO(tables_deinit) struct tables tables;
    tables_init(&tables);
    uint32_t plum = tables_add_string(&tables, "pwd=plum");
    uint32_t fern = tables_add_string(&tables, "pwd=fern");
    assert_int_equal(tables_add_string(&tables, "pwd=plum"), plum);
    assert_string_equal(tables_string(&tables, plum), "pwd=***");
    assert_string_equal(tables_string(&tables, fern), "pwd=***");
    assert_string_equal(tables_unmasked_string(&tables, plum), "pwd=plum");
    assert_string_equal(tables_unmasked_string(&tables, fern), "pwd=fern");
}

TEST(a_loaded_capture_counts_texts_together_that_differ_only_in_secrets)
{
    AUTO(capture_deinit) struct capture capture;
    capture_init(&capture);
    assert_int_equal(tables_add_string(&capture.tables, "pwd=plum"),
                     tables_add_string(&capture.tables, "pwd=fern"));
    SINK_PUT(&capture.sink, RECORD_CALL, .call.values = {"{\"url\":\"/a?token=plum\"}"});
    assert_string_equal(capture.calls[0].values[0], "{\"url\":\"/a?token=***\"}");
}

/* This cannot be undone, so it comes last. */
TEST(showing_secrets_lifts_it_all)
{
    secrets_show();
    assert_null(secrets_mask("password=plum " JWT));
    assert_false(secrets_follow_option("--password", strlen("--password")));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(command_lines),
        cmocka_unit_test(connection_strings),
        cmocka_unit_test(urls),
        cmocka_unit_test(headers),
        cmocka_unit_test(json_and_xml),
        cmocka_unit_test(sentences),
        cmocka_unit_test(keys_and_prefixes),
        cmocka_unit_test(text_that_was_cut_inside_a_secret),
        cmocka_unit_test(lookalikes_stay),
        cmocka_unit_test(a_word_of_a_command_is_masked_whole),
        cmocka_unit_test(repeating_the_start_of_a_secret_is_no_burden),
        cmocka_unit_test(a_generated_secret_of_a_command_is_known_afterwards),
        cmocka_unit_test(tables_show_masked_text_and_keep_the_rest_for_triggers),
        cmocka_unit_test(a_loaded_capture_counts_texts_together_that_differ_only_in_secrets),
        cmocka_unit_test(showing_secrets_lifts_it_all),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
