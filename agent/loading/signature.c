/* A .minisig file is four lines: a comment; base64 of  algorithm:2 key_id:8 signature:64;  a
 * trusted comment; and base64 of a signature of the first signature and that comment. "ED" signs
 * the file's BLAKE2b-512 hash, and "Ed" its bytes. A public key is base64 of  "Ed" key_id:8 key:32.
 */
#include "loading/signature.h"

#include <sodium.h>

#include "base/alloc.h"
#include "base/cursor.h"
#include "base/text.h"
#include "settings/whole_file.h"

#define TRUSTED_COMMENT "trusted comment: "

enum { LARGEST = 16 << 10, HASH_SIZE = 64 };

struct signature {
    uint8_t algorithm[2], key_id[8], bytes[crypto_sign_ed25519_BYTES];
};

struct public_key {
    uint8_t algorithm[2], id[8], bytes[crypto_sign_ed25519_PUBLICKEYBYTES];
};

static bool decode(const char *text, void *into, size_t size)
{
    size_t decoded = 0;
    return text &&
           sodium_base642bin(into, size, text, strlen(text), " \t\r\n", &decoded, NULL,
                             sodium_base64_VARIANT_ORIGINAL) == 0 &&
           decoded == size;
}

static bool find_key(const json_t *keys, const struct signature *signature, struct public_key *key)
{
    for (size_t i = 0; i < json_array_size(keys); i++)
        if (decode(json_string_value(json_array_get(keys, i)), key, sizeof *key) &&
            memcmp(key->id, signature->key_id, sizeof key->id) == 0)
            return true;
    return false;
}

bool signature_check(const char *path, const uint8_t *bytes, const json_t *keys, struct error *err)
{
    AUTO(heap_release) char *signature_path = xasprintf("%s.minisig", path);
    AUTO(array_release) uint8_t *file = whole_file(signature_path, LARGEST, err);
    if (!file)
        return error_wrap(err, "it is not signed: %s", signature_path);
    char *lines[4], *rest = NULL;
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        lines[i] = strtok_r(i ? NULL : (char *)file, "\r\n", &rest);
    struct signature signature;
    uint8_t of_comment[crypto_sign_ed25519_BYTES], hash[HASH_SIZE];
    if (!decode(lines[1], &signature, sizeof signature) ||
        !decode(lines[3], of_comment, sizeof of_comment) ||
        !text_starts_with(lines[2], TRUSTED_COMMENT))
        return error_set(err, "%s is not a signature of minisign's", signature_path);
    struct public_key key;
    if (!find_key(keys, &signature, &key))
        return error_set(err, "it is signed with a key that the policy does not list");

    bool is_hashed = signature.algorithm[1] == 'D';
    crypto_generichash_blake2b(hash, sizeof hash, bytes, arrlenu(bytes), NULL, 0);
    AUTO(array_release) uint8_t *commented = NULL;
    bytes_append(&commented, signature.bytes, sizeof signature.bytes);
    bytes_append(&commented, lines[2] + strlen(TRUSTED_COMMENT),
                 strlen(lines[2]) - strlen(TRUSTED_COMMENT));
    const uint8_t *message = is_hashed ? hash : bytes;
    size_t size = is_hashed ? sizeof hash : arrlenu(bytes);
    return (crypto_sign_ed25519_verify_detached(signature.bytes, message, size, key.bytes) == 0 &&
            crypto_sign_ed25519_verify_detached(of_comment, commented, arrlenu(commented),
                                                key.bytes) == 0) ||
           error_set(err, "it or its signature has changed since it was signed");
}
