#include "secrets/secret_names.h"

#include <string.h>

#include "base/alloc.h"

enum { MOST_LETTERS = 24, MOST_BYTES = 48 };

enum placement {
    ANYWHERE,   /* also inside a word, as in PGPASSWORD */
    OWN_WORD,   /* db_pass and dbPass, but not bypass */
    WHOLE_NAME, /* pin, but not gpio_pin */
};

struct ending {
    const char *letters;
    size_t length;
    char last;
    enum secret_kind kind;
    enum placement placement;
};

// clang-format off
#define ENDING(letters, kind, placement) \
    {letters, sizeof(letters) - 1, (letters)[sizeof(letters) - 2], SECRET_##kind, placement}

/* The first that matches decides. */
static const struct ending endings[] = {
    ENDING("cancellationtoken", NONE, ANYWHERE), ENDING("stoppingtoken", NONE, ANYWHERE),
    ENDING("canceltoken", NONE, ANYWHERE), ENDING("publickeytoken", NONE, ANYWHERE),
    ENDING("methodtoken", NONE, ANYWHERE), ENDING("typetoken", NONE, ANYWHERE),
    ENDING("metadatatoken", NONE, ANYWHERE), ENDING("changetoken", NONE, OWN_WORD),
    ENDING("concurrencytoken", NONE, ANYWHERE), ENDING("continuationtoken", NONE, ANYWHERE),
    ENDING("pagetoken", NONE, OWN_WORD),

    ENDING("password", PASSWORD, ANYWHERE), ENDING("passwd", PASSWORD, ANYWHERE),
    ENDING("passphrase", PASSWORD, ANYWHERE), ENDING("pwd", PASSWORD, ANYWHERE),
    ENDING("requirepass", PASSWORD, ANYWHERE), ENDING("storepass", PASSWORD, ANYWHERE),
    ENDING("secret", PASSWORD, ANYWHERE), ENDING("cardnumber", PASSWORD, ANYWHERE),
    ENDING("cvv", PASSWORD, OWN_WORD), ENDING("cvc", PASSWORD, OWN_WORD),
    ENDING("ssn", PASSWORD, OWN_WORD), ENDING("otp", PASSWORD, OWN_WORD),

    ENDING("token", TOKEN, ANYWHERE), ENDING("jwt", TOKEN, ANYWHERE),
    ENDING("credential", TOKEN, ANYWHERE), ENDING("credentials", TOKEN, ANYWHERE),
    ENDING("passwordhash", TOKEN, ANYWHERE), ENDING("clientassertion", TOKEN, ANYWHERE),
    ENDING("accesssignature", TOKEN, ANYWHERE), ENDING("amzsignature", TOKEN, ANYWHERE),
    ENDING("pass", TOKEN, OWN_WORD), ENDING("pin", TOKEN, WHOLE_NAME),
    ENDING("apikey", TOKEN, ANYWHERE), ENDING("accesskey", TOKEN, ANYWHERE),
    ENDING("accountkey", TOKEN, ANYWHERE), ENDING("appkey", TOKEN, OWN_WORD),
    ENDING("authkey", TOKEN, ANYWHERE), ENDING("encryptionkey", TOKEN, ANYWHERE),
    ENDING("functionskey", TOKEN, ANYWHERE), ENDING("hmackey", TOKEN, ANYWHERE),
    ENDING("jwtkey", TOKEN, ANYWHERE), ENDING("licensekey", TOKEN, ANYWHERE),
    ENDING("masterkey", TOKEN, ANYWHERE), ENDING("privatekey", TOKEN, ANYWHERE),
    ENDING("secretkey", TOKEN, ANYWHERE), ENDING("securitykey", TOKEN, ANYWHERE),
    ENDING("sharedkey", TOKEN, ANYWHERE), ENDING("signingkey", TOKEN, ANYWHERE),
    ENDING("subscriptionkey", TOKEN, ANYWHERE), ENDING("instrumentationkey", TOKEN, ANYWHERE),

    ENDING("authorization", AUTHORIZATION, ANYWHERE), ENDING("auth", AUTHORIZATION, OWN_WORD),
    ENDING("cookie", COOKIE, ANYWHERE), ENDING("cookies", COOKIE, ANYWHERE),

    ENDING("key", IN_QUERY, OWN_WORD), ENDING("code", IN_QUERY, WHOLE_NAME),
    ENDING("sig", IN_QUERY, WHOLE_NAME), ENDING("signature", IN_QUERY, OWN_WORD),
};
// clang-format on

/* The last letters of a name in lower case, aligned at the end, and where each stood. */
struct name_tail {
    char letters[MOST_LETTERS];
    const char *places[MOST_LETTERS];
    size_t length;
};

static bool joins_words(char c)
{
    return c == '_' || c == '-' || c == '.' || c == ':';
}

static void read_tail(const char *text, size_t length, struct name_tail *tail)
{
    const char *first = text + length - MIN(length, MOST_BYTES);
    tail->length = 0;
    for (const char *at = text + length; at > first && tail->length < MOST_LETTERS;) {
        char c = *--at;
        /* "API key" is one name, and so is Password2. */
        bool is_before_key = c == ' ' && tail->length == strlen("key") &&
                             memcmp(tail->letters + MOST_LETTERS - 3, "key", 3) == 0;
        if (ascii_is_letter(c)) {
            size_t index = MOST_LETTERS - ++tail->length;
            tail->letters[index] = (char)(c | 0x20);
            tail->places[index] = at;
        } else if (!(tail->length ? joins_words(c) || is_before_key : ascii_is_digit(c))) {
            break;
        }
    }
}

static bool is_placed(const char *text, const struct name_tail *tail, const struct ending *ending)
{
    const char *start = tail->places[MOST_LETTERS - ending->length];
    if (ending->placement == ANYWHERE || start == text)
        return true;
    if (ending->placement == WHOLE_NAME)
        return ending->length == tail->length;
    return !ascii_is_letter(start[-1]) || (ascii_is_lower(start[-1]) && ascii_is_upper(*start));
}

enum secret_kind secret_kind_of_name(const char *text, size_t length)
{
    struct name_tail tail;
    read_tail(text, length, &tail);
    if (tail.length < 3)
        return SECRET_NONE;
    const char *end = tail.letters + MOST_LETTERS;
    for (const struct ending *ending = endings; ending < endings + COUNT_OF(endings); ending++) {
        if (ending->last != end[-1] || ending->length > tail.length)
            continue;
        if (memcmp(ending->letters, end - ending->length, ending->length) == 0 &&
            is_placed(text, &tail, ending))
            return ending->kind;
    }
    return SECRET_NONE;
}

bool secret_is_named_by(const char *name, size_t length)
{
    enum secret_kind kind = secret_kind_of_name(name, length);
    return kind != SECRET_NONE && kind != SECRET_IN_QUERY;
}

bool ascii_is_one_name(const char *word, size_t length)
{
    for (size_t i = 0; i < length; i++) {
        char c = word[i];
        if (!ascii_is_alphanumeric(c) && c != '-' && c != '_' && c != '.' && c != ':')
            return false;
    }
    return true;
}

bool secret_follows_option(const char *word, size_t length)
{
    static const char negation[] = "--no-";
    bool is_option = length && *word == '-';
    bool is_negated = length >= strlen(negation) && memcmp(word, negation, strlen(negation)) == 0;
    return is_option && !is_negated && secret_is_named_by(word, length) &&
           ascii_is_one_name(word, length);
}
