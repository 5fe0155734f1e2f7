#include "proxy/http/inject.h"

#include <ctype.h>

#include "secrets/signing.h"

#define FIELDS_BODY_LIMIT (64 * KIB)
#define ANY_BODY_LIMIT (8 * MIB)
#define SESSION_TOKEN_HEADER "X-Amz-Security-Token"

/* Header names are compared in lower case and without punctuation. Vendors put their own name in front, as
 * in X-Goog-Api-Key. */
static const char *const CREDENTIAL_HEADER_ENDINGS[] = {
    "accesskey",     "apikey",   "appkey", "applicationkey",  "auth",  "authkey",
    "authorization", "password", "secret", "subscriptionkey", "token",
};

/* Hosts store these headers and show them to readers: X-Amz-Meta-*, X-Bz-Info-*, idempotency tokens. */
static const char *const STORED_HEADER_MARKERS[] = {"meta", "xbzinfo", "idempotency", "amzclienttoken",
                                                    "amznclienttoken"};

static bool is_credential_header(Bytes name)
{
    char folded[64];
    size_t length = 0;
    for (size_t i = 0; i < name.len && name.len < sizeof(folded); i++)
        if (isalnum((unsigned char)name.data[i]))
            folded[length++] = (char)tolower((unsigned char)name.data[i]);
    folded[length] = '\0';

    ARRAY_EACH(marker, STORED_HEADER_MARKERS)
        if (strstr(folded, *marker))
            return false;
    ARRAY_EACH(ending, CREDENTIAL_HEADER_ENDINGS)
        if (bytes_has_suffix_nocase(bytes_from_string(folded), *ending))
            return true;
    return streq(folded, "cookie") || streq(folded, "key");
}

/* Where in a request a sentinel is. */
typedef struct {
    unsigned part; /* INJECT_IN_* */
    Encoding encoding;
    bool credential; /* a credential belongs here */
    Bytes field;     /* the name to look up in injectFields, or empty */
} Position;

static void report_secret(const Destination *destination, const char *action, const Secret *secret,
                          const char *deny_reason)
{
    if (!deny_reason && !destination->events->wants_all)
        return;
    const Credential *rule = secret_owner(secret);
    AUTO(free) char *source = source_text(rule->source);
    AUTO(free)
    char *text = deny_reason ? xasprintf("%s was sent as its sentinel: %s", rule->name, deny_reason)
                             : xstrdup(rule->name);
    Event event = {
        .action = action, .kind = "env", .target = destination->label, .rule = text, .source = source};
    event_report(destination->events, event);
}

void report_scrubbed(const Destination *destination, const Secret *secret)
{
    if (secret)
        report_secret(destination, "scrub", secret, NULL);
}

static const char *get_deny_reason(const Route *route, Position position, const Secret *secret)
{
    const Injection *injection = destination_get_injection(route->destination, secret);
    const Network *network = route->destination->policy->network;
    const Host *host = &route->destination->host;
    if (!injection_reaches(injection, network, host))
        return injection_matches(injection, network, host)
                   ? "a customer of the provider may control this host; name it in injectHosts to trust it"
                   : "this host is not one of its injectHosts";
    if (!route->encrypted && !network->plaintext_inject)
        return "plain HTTP needs credentials.allowPlaintextInject";
    if (injection_lists_field(injection, position.field))
        return NULL;
    if (secret_is_session_token(secret) && !(route->is_signed && position.part == INJECT_IN_HEADERS &&
                                             bytes_equal_nocase(position.field, SESSION_TOKEN_HEADER)))
        return "an AWS session token goes only into " SESSION_TOKEN_HEADER
               " of a request that credguard signs; "
               "injectFields allows other fields";
    if (!position.credential && !(injection->anywhere_in & position.part))
        return "it was not in a credential header; injectFields or injectIn allows other places";
    return NULL;
}

bool inject_permits(const Route *route, const Secret *secret)
{
    const char *deny_reason = get_deny_reason(route, (Position){.credential = true}, secret);
    report_secret(route->destination, deny_reason ? "deny" : "inject", secret, deny_reason);
    return !deny_reason;
}

/* Copies `text` with its swaps, and returns the last secret that went in, or NULL. */
static const Secret *swap_sentinels(const Route *route, Position position, Bytes text, Buffer *out)
{
    const Secret *swapped = NULL;
    size_t offset;
    for (const Secret *secret; (secret = store_find_sentinel(route->destination->store, text, &offset));) {
        Bytes sentinel = bytes_from_string(secret_sentinel(secret));
        buffer_add(out, bytes_truncate(text, offset));
        text = bytes_skip(text, offset + sentinel.len);

        const char *deny_reason = get_deny_reason(route, position, secret);
        if (!deny_reason)
            deny_reason = secret_append_encoded(secret, position.encoding, out);
        if (deny_reason)
            buffer_add(out, sentinel);
        else
            swapped = secret;
        report_secret(route->destination, deny_reason ? "deny" : "inject", secret, deny_reason);
    }
    buffer_add(out, text);
    return swapped;
}

static const Secret *find_sentinel(const Route *route, Bytes text)
{
    return store_find_sentinel(route->destination->store, text, &(size_t){});
}

/* injectFields applies when the sentinel is the field's whole value. */
static void swap_field(const Route *route, Position position, Bytes name, Bytes value, Buffer *out)
{
    const Secret *secret = find_sentinel(route, value);
    if (secret && !route->is_signed && strlen(secret_sentinel(secret)) == value.len)
        position.field = name;
    swap_sentinels(route, position, value, out);
}

static void swap_form(const Route *route, unsigned part, Bytes form, Buffer *out)
{
    const Position position = {.part = part, .encoding = ENCODING_PERCENT};
    for (Bytes rest = form; rest.len > 0;) {
        Bytes pair = bytes_split_next(&rest, '&'), value = pair, name = bytes_split_next(&value, '=');
        swap_sentinels(route, position, bytes_truncate(pair, pair.len - value.len), out);
        swap_field(route, position, name, value, out);
        buffer_add(out, (Bytes){pair.data + pair.len, (size_t)(rest.data - pair.data) - pair.len});
    }
}

static void swap_json(const Route *route, Bytes json, Buffer *out)
{
    const Position position = {.part = INJECT_IN_BODY, .encoding = ENCODING_JSON};
    Bytes key = bytes_from_string("");
    size_t copied = 0;
    int depth = 0;
    char last = 0; /* the token before */
    for (size_t i = 0; i < json.len; i++) {
        char token = json.data[i];
        depth += (token == '{' || token == '[') - (token == '}' || token == ']');
        if (token == '"') {
            size_t start = ++i;
            while (i < json.len && json.data[i] != '"')
                i += json.data[i] == '\\' ? 2 : 1;
            i = size_min(i, json.len);
            Bytes string = bytes_skip(bytes_truncate(json, i), start);
            buffer_add(out, bytes_skip(bytes_truncate(json, start), copied));
            swap_field(route, position, depth == 1 && last == ':' ? key : bytes_from_string(""), string, out);
            key = string;
            copied = i;
        }
        if (!isspace((unsigned char)token))
            last = token;
    }
    buffer_add(out, bytes_skip(json, copied));
}

/* Returns false when the value is not Basic credentials with a sentinel inside. */
static bool swap_basic(const Route *route, Bytes value, Buffer *out)
{
    Bytes token = value, scheme = bytes_split_next(&token, ' ');
    token = bytes_trim(token);
    AUTO(buffer_clear) Buffer decoded = {};
    if (!bytes_equal_nocase(scheme, "Basic") || !base64_decode(token, &decoded))
        return false;
    AUTO(buffer_clear) Buffer swapped = {.sensitive = true};
    const Position position = {.part = INJECT_IN_HEADERS, .encoding = ENCODING_RAW, .credential = true};
    const Secret *secret = swap_sentinels(route, position, buffer_bytes(&decoded), &swapped);
    if (!secret)
        return false;
    buffer_add(out, bytes_truncate(value, (size_t)(token.data - value.data)));
    size_t start = out->len;
    base64_encode(buffer_bytes(&swapped), out);
    store_note_sent(route->destination->store, secret, bytes_skip(buffer_bytes(out), start), token);
    return true;
}

void inject_head(const Route *route, HttpHeaders *head)
{
    AUTO(buffer_clear) Buffer text = {.sensitive = true};
    VEC_EACH(field, &head->fields) {
        Bytes name = head_text(head, field->name), value = head_text(head, field->value);
        bool changed = false;
        buffer_truncate(&text, 0);
        if (find_sentinel(route, value)) {
            const Position position = {.part = INJECT_IN_HEADERS,
                                       .encoding = ENCODING_HEADER,
                                       .credential = is_credential_header(name),
                                       .field = name};
            changed = swap_sentinels(route, position, value, &text);
        } else if (bytes_equal_nocase(name, "Authorization")) {
            changed = swap_basic(route, value, &text);
        }
        if (changed)
            *field =
                (Field){.name = field->name, .value = head_store(head, buffer_bytes(&text)), .secret = true};
    }

    Bytes target = head_text(head, head->target), query = target;
    if (!find_sentinel(route, target))
        return;
    bytes_split_next(&query, '?');
    buffer_truncate(&text, 0);
    swap_sentinels(route, (Position){.part = INJECT_IN_URL, .encoding = ENCODING_PERCENT},
                   bytes_truncate(target, target.len - query.len), &text);
    swap_form(route, INJECT_IN_URL, query, &text);
    head->target = head_store(head, buffer_bytes(&text));
}

void report_unreplaced_sentinel(const Route *route, Bytes bytes)
{
    const Secret *secret = find_sentinel(route, bytes);
    if (!secret)
        return;
    const char *deny_reason = get_deny_reason(route, (Position){.part = INJECT_IN_BODY}, secret);
    report_secret(route->destination, "deny", secret,
                  deny_reason ? deny_reason : "the body is compressed, a stream of messages, or over 8 MiB");
}

static Bytes get_media_type(const HttpHeaders *head)
{
    Bytes value = head_value(head, "Content-Type");
    return bytes_trim(bytes_split_next(&value, ';'));
}

static bool is_form(Bytes type)
{
    return bytes_equal_nocase(type, "application/x-www-form-urlencoded");
}

static bool is_json(Bytes type)
{
    return bytes_equal_nocase(type, "application/json") || bytes_has_suffix_nocase(type, "+json");
}

size_t inject_body_limit(const Route *route, const HttpHeaders *head)
{
    if (head->body == BODY_NONE)
        return 0;
    Bytes type = get_media_type(head);
    /* Those two are streams of messages, which must not wait for their end. */
    if (head_find(head, "Content-Encoding") || bytes_has_prefix_nocase(type, "application/grpc") ||
        bytes_has_prefix_nocase(type, "application/connect+"))
        return 0;
    size_t limit = 0;
    if (route->destination->anywhere_in & INJECT_IN_BODY)
        limit = ANY_BODY_LIMIT;
    else if (route->destination->anywhere_in & INJECT_IN_FIELDS && (is_form(type) || is_json(type)) &&
             !route->is_signed)
        limit = FIELDS_BODY_LIMIT;
    return head->body == BODY_SIZED && head->length > limit ? 0 : limit;
}

bool inject_body(const Route *route, const HttpHeaders *head, Bytes body, Buffer *out)
{
    Bytes type = get_media_type(head), start = bytes_trim(body);
    /* curl -d calls everything a form, and servers read JSON all the same. */
    bool looks_like_json = start.len > 0 && (start.data[0] == '{' || start.data[0] == '[');
    if (!find_sentinel(route, body))
        return false;
    if (is_json(type) || (is_form(type) && looks_like_json))
        swap_json(route, body, out);
    else if (is_form(type))
        swap_form(route, INJECT_IN_BODY, body, out);
    else
        swap_sentinels(route, (Position){.part = INJECT_IN_BODY, .encoding = ENCODING_RAW}, body, out);
    return true;
}
