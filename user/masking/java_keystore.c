#include "masking/java_keystore.h"

#include <openssl/evp.h>

#include "base/encoding.h"

#define JKS_MAGIC 0xfeedfeed
#define JKS_VERSION 2
#define JKS_CERTIFICATE 2
#define JKS_SALT "Mighty Aphrodite"

static void add_with_length(Buffer *out, Bytes bytes, size_t width)
{
    buffer_add_number(out, bytes.len, width);
    buffer_add(out, bytes);
}

static void add_entry(Buffer *entries, size_t *count, Bytes certificate)
{
    AUTO(free) char *alias = xasprintf("%zu", ++*count);
    buffer_add_number(entries, JKS_CERTIFICATE, 4);
    add_with_length(entries, bytes_from_string(alias), 2);
    buffer_add_number(entries, 0, 8); /* when it was added */
    add_with_length(entries, bytes_from_string("X.509"), 2);
    add_with_length(entries, certificate, 4);
}

static void add_from_pem(Buffer *entries, size_t *count, Bytes pem)
{
    AUTO(buffer_clear) Buffer text = {};
    AUTO(buffer_clear) Buffer certificate = {};
    while (pem.len > 0) {
        Bytes line = bytes_trim(bytes_split_next(&pem, '\n'));
        if (bytes_has_prefix_nocase(line, "-----END CERTIFICATE") &&
            base64_decode(buffer_bytes(&text), &certificate))
            add_entry(entries, count, buffer_bytes(&certificate));
        buffer_add(&text, line);
        buffer_truncate(&text, bytes_has_prefix_nocase(line, "-----") ? 0 : text.len);
        buffer_truncate(&certificate, 0);
    }
}

/* In JKS and in PKCS #12 alike, a certificate starts with two DER SEQUENCE headers and version 3. */
static void add_from_store(Buffer *entries, size_t *count, Bytes store)
{
    const Bytes version = bytes_from_string("\xa0\x03\x02\x01\x02");
    constexpr size_t HEADERS_SIZE = 8;
    for (const char *found;
         store.len > HEADERS_SIZE &&
         (found = memmem(store.data + HEADERS_SIZE, store.len - HEADERS_SIZE, version.data, version.len));) {
        store = bytes_skip(store, (size_t)(found - store.data) - HEADERS_SIZE);
        size_t length = 4 + bytes_read_be((Bytes){store.data + 2, 2});
        bool is_certificate = bytes_has_prefix_nocase(store, "\x30\x82") &&
                              bytes_has_prefix_nocase(bytes_skip(store, 4), "\x30\x82") &&
                              length <= store.len;
        if (is_certificate)
            add_entry(entries, count, bytes_truncate(store, length));
        store = bytes_skip(store, is_certificate ? length : 1);
    }
}

void keystore_make(Bytes pem, Bytes other, Buffer *ret)
{
    Buffer store = {};
    buffer_reserve(&store, pem.len + other.len);
    for (const char *letter = KEYSTORE_PASSWORD; *letter; letter++)
        buffer_add_number(&store, (uint8_t)*letter, 2);
    buffer_add_text(&store, JKS_SALT);
    size_t start = store.len, count = 0;

    buffer_add_number(&store, JKS_MAGIC, 4);
    buffer_add_number(&store, JKS_VERSION, 4);
    size_t count_offset = store.len;
    buffer_add_number(&store, 0, 4);
    add_from_pem(&store, &count, pem);
    add_from_store(&store, &count, other);
    memcpy(store.data + count_offset, &(uint32_t){htobe32((uint32_t)count)}, 4);

    char digest[EVP_MAX_MD_SIZE];
    unsigned length = 0;
    EVP_Digest(store.data, store.len, (unsigned char *)digest, &length, EVP_sha1(), NULL);
    buffer_drop_front(&store, start);
    buffer_add(&store, (Bytes){digest, length});
    *ret = store;
}
