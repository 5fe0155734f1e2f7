#include "secrets/field_scan.h"

#include <ctype.h>

#include "base/encoding.h"
#include "secrets/detector.h"

#define WORD_SEPARATORS " \t\r\n\"'`,;(){}"
#define TOKEN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-."

static Bytes get_range(const char *start, const char *end)
{
    return (Bytes){start, (size_t)(end - start)};
}

static Bytes take_until(Bytes text, const char *separators)
{
    size_t length = 0;
    while (length < text.len && !strchr(separators, text.data[length]))
        length++;
    return bytes_truncate(text, length);
}

static bool is_listed(const ScanOptions *options, Bytes name)
{
    return options->is_listed && name.len > 0 && options->is_listed(options->context, name);
}

static bool is_upper_case(Bytes name)
{
    return bytes_span(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_") == name.len;
}

static bool is_base64_login(Bytes text)
{
    AUTO(buffer_clear) Buffer login = {.sensitive = true};
    if (text.len % 4 != 0 || !base64_decode(text, &login))
        return false;
    for (size_t i = 0; i < login.len; i++)
        if (iscntrl((unsigned char)login.data[i]))
            return false;
    return memchr(login.data, ':', login.len);
}

static bool is_scheme(Bytes word)
{
    return bytes_equal_nocase(word, "Bearer") || bytes_equal_nocase(word, "Basic") ||
           bytes_equal_nocase(word, "token");
}

/* Adds the value of `name`, less an authentication scheme before it. */
static void add_named_value(Bytes name, Bytes value, Bytes removal, SecretSpans *into)
{
    SecretSpan span = {.text = bytes_trim(value), .removal = removal};
    Bytes scheme = take_until(span.text, " ");
    if (scheme.len < span.text.len && is_scheme(scheme))
        span.text = bytes_trim(bytes_skip(span.text, scheme.len));
    AUTO(buffer_clear) Buffer decoded = {.sensitive = true};
    if ((bytes_equal_nocase(scheme, "Basic") || bytes_has_suffix_nocase(name, "auth") ||
         bytes_has_suffix_nocase(name, "AuthIdent")) &&
        is_base64_login(span.text))
        span.encoding = SPAN_BASE64_LOGIN;
    else if (bytes_equal_nocase(name, "_password") && span.text.len % 4 == 0 &&
             base64_decode(span.text, &decoded)) /* npm's */
        span.encoding = SPAN_BASE64;
    VEC_PUSH(into, span);
}

static bool is_store_secret(Bytes name, Bytes value)
{
    return (detector_is_secret_name(name) || bytes_equal_nocase(name, "key") ||
            bytes_has_suffix_nocase(name, "access_key_id")) &&
           !bytes_equal_nocase(value, "true") && !bytes_equal_nocase(value, "false");
}

/* Inside free text a name is weaker evidence than as a key, so the value has to look generated too. */
static bool is_embedded_secret(const ScanOptions *options, Bytes name, Bytes value)
{
    if (value.len == 0 || strchr("$`", *value.data))
        return false;
    if (is_listed(options, name))
        return true;
    /* A key that is commented out. Prose has single words before a colon too. */
    if (options->level == SCAN_STORE && memchr(name.data, '_', name.len) && is_store_secret(name, value))
        return true;
    if (options->level == SCAN_LISTED || name.len == 0 || take_until(value, "\\*$[").len < value.len ||
        !detector_is_named_secret(name, value))
        return false;
    /* A connection string or a -D option is neither prose nor a script's own variable. */
    bool is_password_option = options->format == FORMAT_DOTENV && name.data[name.len] == '=' &&
                              (bytes_has_suffix_nocase(name, "password") || bytes_equal_nocase(name, "pwd"));
    return is_upper_case(name) || is_password_option || take_until(value, "0123456789").len < value.len ||
           value.len >= 20;
}

static void scan_query(const ScanOptions *options, Bytes query, SecretSpans *into)
{
    while (query.len > 0) {
        Bytes value = bytes_split_next(&query, '&'), name = bytes_split_next(&value, '=');
        bool is_key = bytes_equal_nocase(name, "key") || bytes_equal_nocase(name, "sig");
        if (is_embedded_secret(options, is_key ? bytes_from_string("token") : name, value) ||
            detector_is_token(value))
            VEC_PUSH(into, (SecretSpan){.text = value, .removal = value, .encoding = SPAN_PERCENT});
    }
}

/* `location` is a URL's host and path. A conda channel has its token in the path, as HOST/t/TOKEN/CHANNEL. */
static void scan_path(Bytes location, SecretSpans *into)
{
    bytes_split_next(&location, '/');
    for (Bytes previous = bytes_split_next(&location, '/'), segment; location.len > 0; previous = segment) {
        segment = bytes_split_next(&location, '/');
        if (bytes_equal_nocase(previous, "t") && detector_looks_generated(segment))
            VEC_PUSH(into, (SecretSpan){.text = segment,
                                        .removal = get_range(previous.data - 1, segment.data + segment.len)});
    }
}

/* `rest` starts after "://". Returns how much of it is the URL. */
static size_t scan_url(const ScanOptions *options, Bytes rest, SecretSpans *into)
{
    Bytes url = take_until(rest, " \t\r\n\"'`"), authority = take_until(url, "/");
    const char *at_sign = memrchr(authority.data, '@', authority.len);
    /* People paste a password with a slash in it, and lenient tools accept that. A port is no password. */
    Bytes after_colon = authority;
    bytes_split_next(&after_colon, ':');
    if (!at_sign && bytes_span(after_colon, "0123456789") < after_colon.len && !strchr("$[", *url.data) &&
        !detector_is_placeholder(after_colon))
        at_sign = memchr(url.data, '@', url.len);

    if (at_sign) {
        Bytes password = get_range(url.data, at_sign), user = bytes_split_next(&password, ':');
        /* GitHub also takes "TOKEN:x-oauth-basic". */
        bool is_opaque =
            password.len == 0 && user.len >= 20 && bytes_span(user, TOKEN_CHARACTERS) == user.len;
        if (detector_is_token(user) || is_opaque || bytes_equal_nocase(password, "x-oauth-basic"))
            VEC_PUSH(into, (SecretSpan){.text = user,
                                        .removal = get_range(url.data, at_sign + 1),
                                        .encoding = SPAN_PERCENT});
        else if (password.len > 0 && (*password.data == '%' || !detector_is_placeholder(password)))
            VEC_PUSH(into, (SecretSpan){.text = password,
                                        .removal = get_range(password.data - 1, at_sign),
                                        .encoding = SPAN_PERCENT});
    }
    Bytes query = at_sign ? get_range(at_sign, url.data + url.len) : url;
    scan_path(bytes_split_next(&query, '?'), into);
    scan_query(options, query, into);
    return url.len;
}

/* Returns whether `word` holds a known issuer's token, which it adds. */
static bool scan_tokens(Bytes word, SecretSpans *into)
{
    size_t count = into->len;
    while (word.len > 0) {
        Bytes token = bytes_truncate(word, bytes_span(word, TOKEN_CHARACTERS));
        word = bytes_skip(word, size_min(token.len + 1, word.len));
        if (detector_is_token(token))
            VEC_PUSH(into, (SecretSpan){.text = token, .removal = token});
    }
    return into->len > count;
}

/* Finds NAME=value, "Name: value", "--name value", URLs and tokens in a command, header or comment. */
static void scan_words(const ScanOptions *options, Bytes text, SecretSpans *into)
{
    Bytes name = bytes_from_string(""), scheme = name, previous = name;
    for (Bytes rest = text; (rest = bytes_skip(rest, bytes_span(rest, WORD_SEPARATORS))).len > 0;) {
        Bytes word = take_until(rest, WORD_SEPARATORS), before = take_until(word, "=:");
        if (bytes_has_prefix_nocase(bytes_skip(word, before.len), "://")) {
            rest = bytes_skip(rest, before.len + strlen("://"));
            rest = bytes_skip(rest, options->level == SCAN_LISTED ? 0 : scan_url(options, rest, into));
            name = scheme = bytes_from_string("");
            continue;
        }
        if (before.len == 0) { /* "name = value" */
            name = name.len > 0 ? name : previous;
            rest = bytes_skip(rest, 1);
            continue;
        }
        previous = before;
        if (name.len > 0 && scheme.len == 0 && is_scheme(word)) {
            scheme = word;
            rest = bytes_skip(rest, word.len);
            continue;
        }
        /* A quoted value can have spaces. */
        char quote[] = {word.data > text.data ? word.data[-1] : '\0', '\0'};
        Bytes value = *quote == '"' || *quote == '\'' ? take_until(rest, quote) : word;
        if (is_embedded_secret(options, name, value)) {
            Bytes whole = scheme.len > 0 ? get_range(scheme.data, value.data + value.len) : value;
            bool is_header = name.data == text.data && whole.data + whole.len == text.data + text.len &&
                             name.data[name.len] == ':';
            add_named_value(name, whole, is_header ? text : value, into);
            rest = bytes_skip(rest, value.len);
            name = scheme = bytes_from_string("");
            continue;
        }
        bool has_token = options->level != SCAN_LISTED && scan_tokens(before, into);
        name = !has_token && (before.len < word.len || *word.data == '-') ? before : bytes_from_string("");
        scheme = bytes_from_string("");
        rest = bytes_skip(rest, size_min(before.len + 1, word.len));
        /* ${NAME:-default} has a value after its operator, and ${NAME:?message} has none. */
        if (*quote == '{' && name.len > 0 && bytes_span(rest, "-=+?") > 0) {
            name.len = *rest.data == '?' ? 0 : name.len;
            rest = bytes_skip(rest, 1);
        }
    }
}

static bool has_url_password(const ScanOptions *options, Bytes value)
{
    if (!detector_is_url(value))
        return false;
    AUTO(vec_free) SecretSpans spans = {};
    scan_words(options, value, &spans);
    return spans.len > 0 && spans.items[0].text.data + spans.items[0].text.len < value.data + value.len &&
           spans.items[0].text.data[spans.items[0].text.len] == '@';
}

/* Bundler names a login after its host, with "__" for each dot. */
static bool is_bundler_login(Bytes name, Bytes value)
{
    return bytes_has_prefix(name, bytes_from_string("BUNDLE_")) &&
           bytes_contain(name, bytes_from_string("__")) && detector_can_be_secret(value) &&
           !detector_is_url(value) && !memchr(value.data, ' ', value.len) && *value.data != '-' &&
           (memchr(value.data, ':', value.len) || detector_looks_generated(value));
}

static bool is_secret_value(const ConfigField *field, Bytes name, const ScanOptions *options)
{
    Bytes value = bytes_trim(field->value);
    if (field->kind != FIELD_VALUE || field->is_computed || value.len == 0)
        return false;
    /* In a credential file, a reference to a listed variable would fail, or be sent as the token. */
    if (bytes_has_prefix_nocase(value, "${") && bytes_has_suffix_nocase(value, "}"))
        return options->level == SCAN_STORE && is_listed(options, value);
    if (is_listed(options, name))
        return true;
    if (options->level == SCAN_LISTED)
        return false;
    if (value.len > 64 && detector_has_private_key(value))
        return true;
    if (options->level == SCAN_STORE)
        return is_store_secret(name, value);
    if (is_bundler_login(name, value))
        return true;
    /* A script's own variables are in lower case, and "token" or "pass" means other things there. */
    if (options->format == FORMAT_SHELL && !is_upper_case(name))
        return is_embedded_secret(options, name, value);
    /* A URL loses only its password, whatever its name. */
    return detector_is_named_secret(name, value) && !has_url_password(options, value);
}

void field_scan(const ConfigField *field, const ScanOptions *options, SecretSpans *into)
{
    /* npm puts a registry's URL before the name. */
    const char *colon = memrchr(field->key.data, ':', field->key.len);
    Bytes name = colon ? get_range(colon + 1, field->key.data + field->key.len) : field->key,
          text = field->value;
    if (options->is_allowed && options->is_allowed(options->context, name))
        return;
    if (is_secret_value(field, name, options)) {
        add_named_value(name, text, text, into);
        return;
    }
    static const char KEY_HEADER[] = "PRIVATE KEY-----", KEY_FOOTER[] = "-----END";
    for (const char *start, *end;
         options->level != SCAN_LISTED &&
         (start = memmem(text.data, text.len, KEY_HEADER, strlen(KEY_HEADER))) &&
         (end = memmem(start, (size_t)(text.data + text.len - start), KEY_FOOTER, strlen(KEY_FOOTER)));) {
        Bytes key = get_range(size_min(strlen(KEY_HEADER), (size_t)(end - start)) + start, end);
        scan_words(options, get_range(text.data, start), into);
        if (key.len > 0)
            VEC_PUSH(into, (SecretSpan){.text = key, .removal = key});
        text = get_range(end, text.data + text.len);
        text = bytes_skip(text, take_until(text, "\n").len);
    }
    scan_words(options, text, into);
}

void field_scan_variable(Bytes name, Bytes value, SecretSpans *into)
{
    const ConfigField field = {.kind = FIELD_VALUE, .key = name, .value = value};
    if (detector_has_private_key(value))
        VEC_PUSH(into, (SecretSpan){.text = value, .removal = value});
    else
        field_scan(&field, &(ScanOptions){.format = FORMAT_DOTENV, .level = SCAN_DETECTED}, into);
}
