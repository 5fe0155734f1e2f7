#include "secrets/signing.h"

#include <openssl/core_names.h>
#include <openssl/evp.h>
#include <openssl/sha.h>

#include "secrets/store_internal.h"

DEFINE_AUTO(EVP_MAC_CTX *, EVP_MAC_CTX_free)

void store_make_signer(SecretStore *store, const Secret *secret, Bytes name)
{
    ((Secret *)secret)->only_signs = true;
    if (name.len == 0)
        return;
    VEC_PUSH(&store->signers, secret);
    *map_get_or_insert(&store->signer_indexes, 0, name) = store->signers.len;
    VEC_EACH(sentinel, &store->sentinels.patterns)
        ((Secret *)sentinel->secret)->is_key_id |= bytes_equal(sentinel->text, name);
}

bool store_has_signers(const SecretStore *store)
{
    return store->signers.len > 0;
}

const Secret *store_find_signer(const SecretStore *store, Bytes name)
{
    size_t index = map_get(&store->signer_indexes, 0, name);
    return index ? store->signers.items[index - 1] : NULL;
}

void store_mark_session_token(SecretStore *store, Bytes text)
{
    const Secret *secret = store_find_sentinel(store, text, &(size_t){});
    if (secret)
        ((Secret *)secret)->is_session_token = true;
}

bool secret_is_session_token(const Secret *secret)
{
    return secret->is_session_token;
}

/* Replaces *key with HMAC(*key, text). */
static void apply_hmac(EVP_MAC_CTX *context, Buffer *key, Bytes text)
{
    size_t length = 0;
    bool is_updated = EVP_MAC_init(context, (const unsigned char *)key->data, key->len, NULL) &&
                      EVP_MAC_update(context, (const unsigned char *)text.data, text.len);
    buffer_truncate(key, 0);
    if (!is_updated || !EVP_MAC_final(context, (unsigned char *)buffer_reserve(key, SHA256_DIGEST_LENGTH),
                                      &length, SHA256_DIGEST_LENGTH))
        out_of_memory();
    buffer_commit(key, length);
}

void secret_sign(const Secret *secret, SignAs as, Bytes scope, Bytes text, Buffer *out)
{
    static EVP_MAC *hmac;
    if (!hmac)
        hmac = check_alloc(EVP_MAC_fetch(NULL, "HMAC", NULL));
    char digest[] = "SHA256";
    AUTO(EVP_MAC_CTX_free) EVP_MAC_CTX *context = check_alloc(EVP_MAC_CTX_new(hmac));
    EVP_MAC_CTX_set_params(
        context,
        (OSSL_PARAM[]){OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, digest, 0), OSSL_PARAM_END});

    AUTO(buffer_clear) Buffer key = {.sensitive = true};
    buffer_add_text(&key, "AWS4");
    buffer_add(&key, as == SIGN_FOR_HOST ? secret->value : bytes_from_string(secret->sentinel));
    while (scope.len > 0)
        apply_hmac(context, &key, bytes_split_next(&scope, '/'));
    apply_hmac(context, &key, text);
    hex_encode(buffer_bytes(&key), out);
}

void sha256_hex(Bytes text, Buffer *out)
{
    static EVP_MD *sha256;
    if (!sha256)
        sha256 = check_alloc(EVP_MD_fetch(NULL, "SHA256", NULL));
    unsigned char digest[SHA256_DIGEST_LENGTH];
    if (!EVP_Digest(text.data, text.len, digest, NULL, sha256, NULL))
        out_of_memory();
    hex_encode((Bytes){(const char *)digest, sizeof(digest)}, out);
}
