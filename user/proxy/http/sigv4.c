#include "proxy/http/sigv4.h"

#include "secrets/signing.h"

#define ALGORITHM "AWS4-HMAC-SHA256"
#define HASH_FIELD "X-Amz-Content-Sha256"
#define HASH_DIGITS 64
#define MAX_SIGNED_NAMES_BYTES (8 * KIB)

typedef struct {
    Bytes algorithm, id, scope, names, signature;
} Sigv4Authorization;

/* What follows `key` in `text`, up to one of `ends`. */
static Bytes find_value(Bytes text, const char *key, const char *ends)
{
    const char *found = memmem(text.data, text.len, key, strlen(key));
    Bytes value = bytes_skip(text, found ? (size_t)(found - text.data) + strlen(key) : text.len);
    for (; *ends; ends++)
        value = bytes_split_next(&(Bytes){value.data, value.len}, *ends);
    return value;
}

static Sigv4Authorization parse_authorization(const HttpHeaders *head)
{
    Bytes text = head_value(head, "Authorization");
    Sigv4Authorization parsed = {.algorithm = bytes_split_next(&text, ' ')};
    parsed.scope = find_value(text, "Credential=", ", ");
    parsed.id = bytes_split_next(&parsed.scope, '/');
    parsed.names = find_value(text, "SignedHeaders=", ", ");
    parsed.signature = find_value(text, "Signature=", ", ");
    return parsed;
}

static Bytes get_date(const HttpHeaders *head)
{
    return head_value(head, "X-Amz-Date");
}

static const char *handle_unsignable(const Route *route, Sigv4Form form, Signing *ret)
{
    static const char *const REFUSALS[] = {
        [SIGV4_STREAMING] =
            "a body signed chunk by chunk cannot be signed again (credentials.sigv4.streaming)",
        [SIGV4_PRESIGNED] = "a presigned URL cannot be signed again (credentials.sigv4.presigned)",
        [SIGV4_ASYMMETRIC] = "SigV4A cannot be signed again (credentials.sigv4.sigv4a)",
    };
    ret->passes = route->destination->policy->credentials->passes[form];
    return ret->passes ? NULL : REFUSALS[form];
}

const char *sigv4_examine(const Route *route, const HttpHeaders *head, Signing *ret)
{
    const SecretStore *store = route->destination->store;
    if (!store_has_signers(store))
        return NULL;
    Bytes target = head_text(head, head->target), hash = head_value(head, HASH_FIELD);
    Sigv4Authorization parsed = parse_authorization(head);
    bool presigned = !bytes_has_prefix_nocase(parsed.algorithm, "AWS4-");
    if (presigned)
        parsed = (Sigv4Authorization){.algorithm = find_value(target, "X-Amz-Algorithm=", "&"),
                                      .id = find_value(target, "X-Amz-Credential=", "&%/")};
    const Secret *key = store_find_signer(store, parsed.id);
    if (!key)
        return NULL;
    if (!inject_permits(route, key)) {
        ret->passes = true;
        return NULL;
    }
    if (!bytes_equal_nocase(parsed.algorithm, ALGORITHM))
        return handle_unsignable(route, SIGV4_ASYMMETRIC, ret);
    if (presigned || bytes_has_prefix_nocase(hash, "STREAMING-AWS4-"))
        return handle_unsignable(route, presigned ? SIGV4_PRESIGNED : SIGV4_STREAMING, ret);
    if (parsed.scope.len == 0 || parsed.names.len == 0 || parsed.names.len > MAX_SIGNED_NAMES_BYTES ||
        get_date(head).len == 0)
        return "its AWS signature lacks a scope, SignedHeaders or X-Amz-Date";
    *ret = (Signing){.key = key, .needs_body = hash.len == 0 && head->body != BODY_NONE};
    return NULL;
}

Bytes sigv4_get_service(const Signing *signing, const HttpHeaders *head)
{
    if (!signing->key)
        return bytes_from_string("");
    Bytes scope = parse_authorization(head).scope; /* DATE/REGION/SERVICE/aws4_request */
    bytes_split_next(&scope, '/');
    bytes_split_next(&scope, '/');
    return bytes_split_next(&scope, '/');
}

static void add_payload_hash(const HttpHeaders *head, const Bytes *body, Buffer *out)
{
    buffer_add(out, head_value(head, HASH_FIELD));
    if (out->len == 0)
        sha256_hex(body ? *body : bytes_from_string(""), out);
}

static void add_signature(const Signing *signing, SignAs as, const HttpHeaders *head,
                          const Sigv4Authorization *parsed, Bytes hash, Buffer *out)
{
    AUTO(buffer_clear) Buffer request = {.sensitive = true};
    AUTO(buffer_clear) Buffer text = {};
    canonical_request(head, signing->style, parsed->names, hash, &request);
    buffer_format(&text, ALGORITHM "\n%.*s\n%.*s\n", (int)get_date(head).len, get_date(head).data,
                  (int)parsed->scope.len, parsed->scope.data);
    sha256_hex(buffer_bytes(&request), &text);
    secret_sign(signing->key, as, parsed->scope, buffer_bytes(&text), out);
}

static bool is_path_canonical(const HttpHeaders *head)
{
    AUTO(buffer_clear) Buffer normalized = {};
    Bytes target = head_text(head, head->target);
    canonical_path(head, PATH_NORMALIZED, &normalized);
    return bytes_equal(buffer_bytes(&normalized), bytes_split_next(&target, '?'));
}

/* Services differ in how they canonicalise a path. The client's own signature shows which style it used. */
void sigv4_learn_style(Signing *signing, const HttpHeaders *head, const Bytes *body)
{
    if (is_path_canonical(head))
        return;
    const Sigv4Authorization parsed = parse_authorization(head);
    AUTO(buffer_clear) Buffer hash = {};
    add_payload_hash(head, body, &hash);
    for (signing->style = 0; signing->style < PATH_STYLES; signing->style++) {
        AUTO(buffer_clear) Buffer signature = {};
        add_signature(signing, SIGN_AS_SESSION, head, &parsed, buffer_bytes(&hash), &signature);
        if (bytes_equal(buffer_bytes(&signature), parsed.signature))
            return;
    }
    signing->style =
        bytes_contain(parsed.scope, bytes_from_string("/s3")) ? PATH_ESCAPED_ONCE : PATH_NORMALIZED;
}

void sigv4_sign(const Signing *signing, HttpHeaders *head, const Bytes *body)
{
    AUTO(buffer_clear) Buffer hash = {};
    AUTO(buffer_clear) Buffer names = {};
    AUTO(buffer_clear) Buffer value = {.sensitive = true};
    /* A swap may have changed a body that was held. */
    if (body && head_value(head, HASH_FIELD).len == HASH_DIGITS) {
        sha256_hex(*body, &hash);
        head_set(head, HASH_FIELD, hash.data);
    } else {
        add_payload_hash(head, body, &hash);
    }
    /* Fields that describe the client's connection are gone. */
    Sigv4Authorization parsed = parse_authorization(head);
    canonical_names(head, parsed.names, &names);
    parsed.names = buffer_bytes(&names);

    buffer_add_text(&value, ALGORITHM " Credential=");
    buffer_add(&value, parsed.id);
    buffer_format(&value, "/%.*s, SignedHeaders=%s, Signature=", (int)parsed.scope.len, parsed.scope.data,
                  parsed.names.data);
    add_signature(signing, SIGN_FOR_HOST, head, &parsed, buffer_bytes(&hash), &value);
    head_set(head, "Authorization", value.data);
}
