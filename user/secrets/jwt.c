#include "secrets/jwt.h"

#include <ctype.h>

#include "base/encoding.h"
#include "base/json.h"

#define FAR_EXPIRY 4102444800.0 /* the year 2100; the real token can be renewed behind its sentinel */
#define MIN_SIGNATURE_BYTES 16

static bool split_token(Bytes token, Bytes parts[3])
{
    size_t dots = 0;
    if (!bytes_has_prefix(token, bytes_from_string("eyJ")))
        return false;
    for (size_t i = 0; i < token.len; i++) {
        dots += token.data[i] == '.';
        if (!isalnum((unsigned char)token.data[i]) && !(token.data[i] && strchr("-_.", token.data[i])))
            return false;
    }
    for (size_t i = 0; i < 3; i++)
        parts[i] = bytes_split_next(&token, '.');
    return dots == 2;
}

Bytes jwt_signature(Bytes token)
{
    Bytes parts[3];
    return split_token(token, parts) ? parts[2] : bytes_from_string("");
}

static void randomize_values(cJSON *node, bool numbers)
{
    cJSON *child;
    for (char *at = node->valuestring; at && *at; at++)
        *at = (char)('a' + arc4random_uniform(26));
    if (numbers && cJSON_IsNumber(node))
        cJSON_SetNumberHelper(node, arc4random_uniform(INT32_MAX));
    cJSON_ArrayForEach(child, node)
        randomize_values(child, numbers);
}

static int mask_claim(cJSON *claim, const ClaimMasker *masker)
{
    const char *sentinel = NULL;
    if (!masker && streq(claim->string, "exp") && cJSON_IsNumber(claim))
        cJSON_SetNumberHelper(claim, FAR_EXPIRY);
    if (masker && !strings_contain(masker->names, claim->string))
        return 0;
    if (masker && claim->valuestring && *claim->valuestring)
        TRY(masker->mask(masker->context, bytes_from_string(claim->valuestring), &sentinel));
    randomize_values(claim, masker != NULL);
    if (sentinel)
        check_alloc(cJSON_SetValuestring(claim, sentinel));
    return 0;
}

int jwt_make_sentinel(Bytes token, const ClaimMasker *masker, char **ret)
{
    AUTO(buffer_clear) Buffer decoded = {.sensitive = true};
    AUTO(diagnostics_clear) Diagnostics unused = {};
    AUTO(json_clear) JsonDocument claims = {};
    Bytes parts[3];
    if (!split_token(token, parts) || !base64url_decode(parts[1], &decoded) ||
        json_parse("", buffer_bytes(&decoded), &unused, &claims) < 0 || !cJSON_IsObject(claims.root))
        return -EBADMSG;
    cJSON *claim;
    cJSON_ArrayForEach(claim, claims.root)
        TRY(mask_claim(claim, masker));

    AUTO(free) char *payload = check_alloc(cJSON_PrintUnformatted(claims.root));
    AUTO(buffer_clear) Buffer signature = {};
    size_t length = size_max(parts[2].len * 3 / 4, MIN_SIGNATURE_BYTES);
    arc4random_buf(buffer_reserve(&signature, length), length);
    buffer_commit(&signature, length);

    Buffer sentinel = {};
    buffer_add(&sentinel, bytes_truncate(token, parts[0].len + 1));
    base64url_encode(bytes_from_string(payload), &sentinel);
    buffer_add_byte(&sentinel, '.');
    base64url_encode(buffer_bytes(&signature), &sentinel);
    *ret = buffer_take(&sentinel);
    return 0;
}
