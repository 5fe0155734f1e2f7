#include "secrets/detector.h"

#include <ctype.h>

#include "secrets/jwt.h"
#include "secrets/sentinel.h"

static constexpr size_t SHORTEST_SECRET = 6;
static constexpr size_t SHORTEST_TOKEN = 16;

/* Each list has a space on both sides of every word. */
static const char SECRET_WORDS[] =
    " token secret password passwd passphrase pass pwd pw apikey authtoken accesskey secretkey sshpass "
    "privatekey credential credentials creds pat auth authorization cookie key webhook dsn psk mnemonic ";
/* A word that ends with one of these is a secret word too, as in PGPASSWORD. */
static const char *const SECRET_SUFFIXES[] = {"password", "passwd", "secret", "apikey", "token"};
/* Secret words that, before the last word, usually introduce a setting: AUTH_STRATEGY, COOKIE_SAMESITE. */
static const char TOPIC_WORDS[] = " auth authorization cookie webhook dsn credential credentials ";
/* As the last word of a name, these indicate a secret only if the value looks generated. */
static const char WEAK_WORDS[] = " key keys secrets tokens passwords salt pepper jwt bearer seed license ";
/* As the last word of a name, these say that it is about a secret. */
static const char SETTING_WORDS[] =
    " file path dir directory home store uri url endpoint host port id ids name user username limit count "
    "budget max min ttl timeout expiry expires expiration size length type kind mode method scheme format "
    "enabled required header prefix sock socket command cmd helper provider backend version region arn scope "
    "scopes audience issuer domain algorithm env var ref fingerprint date time at source bindings in "
    "lifetime duration interval age policy strategy hasher driver location namespace alias opts set ";
/* Before "key", these mean that it is not secret. */
static const char PLAIN_KEYS[] = " public pub publishable cache sort partition gpg site idempotency config "
                                 "project step plan build result job issue object store ";
/* Before "key", these name a key's ID or a column as often as a secret. */
static const char AMBIGUOUS_KEYS[] = " primary signing host ";
static const char *const FILE_EXTENSIONS[] = {".json", ".pem", ".key",  ".p8",  ".p12", ".pfx",     ".jks",
                                              ".crt",  ".yml", ".yaml", ".txt", ".pub", ".keystore"};
static const char PLAIN_VALUES[] =
    " required optional enabled disabled default bearer changeme example placeholder redacted ";

static bool is_listed(const char *list, Bytes word)
{
    char spaced[32] = " ";
    if (word.len == 0 || word.len > sizeof(spaced) - sizeof("  "))
        return false;
    for (size_t i = 0; i < word.len; i++)
        spaced[i + 1] = (char)tolower((unsigned char)word.data[i]);
    spaced[word.len + 1] = ' ';
    return strstr(list, spaced);
}

/* Words end at a separator, and where lower case turns to upper. */
static Bytes next_word(Bytes *rest)
{
    size_t length = 0;
    while (rest->len > 0 && !isalpha((unsigned char)*rest->data))
        *rest = bytes_skip(*rest, 1);
    while (length < rest->len && isalpha((unsigned char)rest->data[length]) &&
           !(length > 0 && isupper((unsigned char)rest->data[length]) &&
             islower((unsigned char)rest->data[length - 1])))
        length++;
    return bytes_truncate(EXCHANGE(*rest, bytes_skip(*rest, length)), length);
}

static bool has_any_suffix(Bytes text, const char *const *suffixes, size_t count)
{
    while (count-- > 0)
        if (bytes_has_suffix_nocase(text, suffixes[count]))
            return true;
    return false;
}

static size_t count_characters(Bytes text, int (*is_member)(int))
{
    size_t count = 0;
    for (size_t i = 0; i < text.len; i++)
        count += is_member((unsigned char)text.data[i]) != 0;
    return count;
}

/* Consumes the next run of letters and digits. */
static Bytes next_run(Bytes *rest)
{
    size_t length = 0;
    while (rest->len > 0 && !isalnum((unsigned char)*rest->data))
        *rest = bytes_skip(*rest, 1);
    while (length < rest->len && isalnum((unsigned char)rest->data[length]))
        length++;
    return bytes_truncate(EXCHANGE(*rest, bytes_skip(*rest, length)), length);
}

/* Counts the changes between digits and letters, and from lower to upper case. A word has none. */
static size_t count_transitions(Bytes run)
{
    size_t count = 0;
    for (size_t i = 1; i < run.len; i++) {
        int previous = (unsigned char)run.data[i - 1], current = (unsigned char)run.data[i];
        count += !isdigit(previous) != !isdigit(current) || (islower(previous) && isupper(current));
    }
    return count;
}

bool detector_looks_generated(Bytes value)
{
    size_t transition_count = 0;
    for (Bytes rest = value, run; (run = next_run(&rest)).len > 0;)
        transition_count += run.len >= 4 ? count_transitions(run) : 0;
    return value.len >= SHORTEST_TOKEN && transition_count >= 4;
}

typedef enum : uint8_t {
    NAME_PLAIN,
    NAME_WEAK,  /* a secret if the value looks generated */
    NAME_TOPIC, /* as NAME_WEAK, but always a secret in a credential store */
    NAME_SECRET,
} NameClass;

static NameClass classify_word(Bytes previous, Bytes word, bool is_last)
{
    if (bytes_equal_nocase(word, "key") || bytes_equal_nocase(word, "keys")) {
        if (is_listed(PLAIN_KEYS, previous))
            return NAME_PLAIN;
        if (previous.len == 0 || is_listed(AMBIGUOUS_KEYS, previous))
            return is_last ? NAME_WEAK : NAME_PLAIN;
    }
    if (bytes_equal_nocase(previous, "op") && bytes_equal_nocase(word, "session")) /* 1Password's */
        return NAME_WEAK;
    if (!is_last && is_listed(TOPIC_WORDS, word))
        return NAME_TOPIC;
    if (is_listed(SECRET_WORDS, word) || has_any_suffix(word, SECRET_SUFFIXES, COUNT(SECRET_SUFFIXES)))
        return NAME_SECRET;
    return is_last && is_listed(WEAK_WORDS, word) ? NAME_WEAK : NAME_PLAIN;
}

static NameClass classify_name(Bytes name)
{
    /* Java needs it to open a store of public certificates. */
    if (bytes_has_suffix_nocase(name, "trustStorePassword"))
        return NAME_PLAIN;
    NameClass strongest = NAME_PLAIN;
    bool is_webhook = false;
    Bytes previous = bytes_from_string("");
    for (Bytes word = next_word(&name), next; word.len > 0; previous = word, word = next) {
        next = next_word(&name);
        NameClass class = classify_word(previous, word, /* is_last= */ next.len == 0);
        if (class > strongest)
            strongest = class;
        is_webhook |= bytes_equal_nocase(word, "webhook");
    }
    if (is_webhook && bytes_equal_nocase(previous, "url"))
        return NAME_SECRET;
    if (is_listed(SETTING_WORDS, previous))
        return NAME_PLAIN;
    return strongest;
}

bool detector_is_secret_name(Bytes name)
{
    return classify_name(name) >= NAME_TOPIC;
}

/* A generated password can start with any of the characters that start a reference or a template. */
static bool is_reference(Bytes value)
{
    if (!strchr("$<{%`(", *value.data))
        return false;
    Bytes rest = bytes_skip(value, 1);
    bool is_bracketed = bytes_span(rest, "{(\"") > 0 || bytes_contain(rest, bytes_from_string("}")) ||
                        strchr(">)%`", value.data[value.len - 1]);
    bool is_variable_path = *value.data == '$' && memchr(rest.data, '/', rest.len);
    return is_bracketed || is_variable_path || count_characters(rest, isdigit) == 0 ||
           count_characters(rest, islower) == 0;
}

bool detector_is_placeholder(Bytes value)
{
    return value.len == 0 || is_reference(value) || bytes_has_prefix_nocase(value, "your") ||
           bytes_has_suffix_nocase(value, "xxxx") || bytes_has_suffix_nocase(value, "****") ||
           bytes_has_suffix_nocase(value, "...") || is_listed(PLAIN_VALUES, value);
}

/* Whether it has three or more parts, each a word or a number, as in a branch named sk-1234-fix-login. */
static bool is_phrase(Bytes text)
{
    size_t run_count = 0;
    for (Bytes run; (run = next_run(&text)).len > 0; run_count++)
        if (run.len >= SHORTEST_TOKEN || count_transitions(run) > (run.len <= 3))
            return false;
    return run_count >= 3;
}

bool detector_is_token(Bytes value)
{
    if (value.len < SHORTEST_TOKEN)
        return false;
    if (bytes_has_prefix(value, bytes_from_string("eyJ")))
        return jwt_signature(value).len > 0;
    size_t prefix_length = strlen(token_prefix(value));
    Bytes rest = bytes_skip(value, prefix_length);
    /* A long prefix does not occur by chance. */
    return prefix_length > 0 && rest.len >= SHORTEST_TOKEN &&
           count_characters(rest, isdigit) + count_characters(rest, isupper) > 1 &&
           !memchr(value.data, ' ', value.len) && (prefix_length > strlen("pypi-") || !is_phrase(rest));
}

bool detector_has_private_key(Bytes text)
{
    return bytes_contain(text, bytes_from_string("PRIVATE KEY-----")) ||
           bytes_contain(text, bytes_from_string("PRIVATE KEY BLOCK-----")) ||
           bytes_contain(text, bytes_from_string("PuTTY-User-Key-File")) ||
           bytes_contain(text, bytes_from_string("AGE-SECRET-KEY-1"));
}

static bool is_path(Bytes value)
{
    if (bytes_has_prefix_nocase(value, "~/") || bytes_has_prefix_nocase(value, "./") ||
        bytes_has_prefix_nocase(value, "../") ||
        has_any_suffix(value, FILE_EXTENSIONS, COUNT(FILE_EXTENSIONS)))
        return true;
    if (*value.data != '/')
        return false;
    /* A key in base64 can start with a slash too. */
    size_t name_length = bytes_span(bytes_skip(value, 1), "abcdefghijklmnopqrstuvwxyz_");
    return value.len < 32 || name_length >= 8 || (name_length >= 3 && value.data[name_length + 1] == '/') ||
           memchr(value.data, '.', value.len);
}

static bool is_number(Bytes value)
{
    return bytes_span(value, "0123456789.,_-") == value.len && value.len < SHORTEST_TOKEN;
}

bool detector_can_be_secret(Bytes value)
{
    if (value.len < SHORTEST_SECRET || detector_is_placeholder(value))
        return false;
    bool is_variable_name =
        bytes_span(value, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_") == value.len && detector_is_secret_name(value);
    return !is_path(value) && !is_number(value) && !is_variable_name;
}

bool detector_is_url(Bytes value)
{
    size_t scheme_length = bytes_span(value, "abcdefghijklmnopqrstuvwxyz0123456789+-.:");
    return scheme_length > 1 && bytes_has_prefix_nocase(bytes_skip(value, scheme_length - 1), "://") &&
           !memchr(value.data, ' ', value.len);
}

bool detector_is_named_secret(Bytes name, Bytes value)
{
    NameClass class = classify_name(name);
    if (class == NAME_PLAIN)
        return false;
    if (value.len >= SHORTEST_SECRET && is_number(value))
        return class == NAME_SECRET && bytes_has_suffix_nocase(name, "password") && *value.data != '-';
    if (!detector_can_be_secret(value))
        return false;
    if (class == NAME_SECRET && !detector_is_url(value))
        return true;
    bool is_fingerprint = class == NAME_WEAK && (value.len == 16 || value.len == 40) &&
                          bytes_span(value, "0123456789ABCDEF") == value.len;
    return detector_looks_generated(value) && !is_fingerprint && !bytes_has_prefix_nocase(value, "ssh-");
}
