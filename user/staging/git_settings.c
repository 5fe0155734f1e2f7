#include "staging/git_settings.h"

#include <ctype.h>
#include <threads.h>

#include "base/json.h"
#include "os/file.h"
#include "staging/git_files.h"

#define DIGITS "0123456789"
#define ALPHANUMERICS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ" DIGITS

static const char TABLE_TEXT[] = {
#embed "policy/inert-git-settings.json" suffix(, 0)
};

static const cJSON *table;

static void parse_table(void)
{
    table = check_alloc(cJSON_Parse(TABLE_TEXT));
}

static const char *get_subsection(const Statement *entry)
{
    const char *dot = strchr(entry->section, '.');
    return dot ? dot + 1 : nullptr;
}

/* Returns the words that the table has for the key, or nullptr. */
static const char *get_allowed_values(const Statement *entry)
{
    static once_flag once = ONCE_FLAG_INIT;
    call_once(&once, parse_table);
    AUTO(free)
    char *pattern = xasprintf("%.*s%s%s", (int)strcspn(entry->section, "."), entry->section,
                              get_subsection(entry) ? ".*" : "", strrchr(entry->key, '.'));
    return cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(table, pattern));
}

static bool consists_of(Bytes text, const char *characters)
{
    return text.len > 0 && bytes_span(text, characters) == text.len;
}

/* A subset of git-check-ref-format(1), so it is also no option, URL or path with "..". */
static bool is_ref_name(const char *name)
{
    return *name && !strchr("-+./", *name) && !strpbrk(name, " ~^:?*[\\") && !strstr(name, "..") &&
           !strstr(name, "/.") && !strstr(name, "@{");
}

static bool is_ref_pattern(Bytes pattern, const char *prefix)
{
    AUTO(free) char *name = bytes_copy(pattern);
    char *wildcard = strchr(name, '*');
    if (wildcard)
        *wildcard = 'x';
    return skip_prefix(name, prefix) && is_ref_name(name);
}

/* A fetch may write only remote-tracking branches, and tags under their own names. */
static bool is_fetch_refspec(const char *value)
{
    Bytes destination = bytes_from_string(value + (*value == '+' || *value == '^'));
    Bytes source = bytes_split_next(&destination, ':');
    if (*value == '^')
        return !strchr(value, ':') && is_ref_pattern(source, "refs/");
    if (!is_ref_pattern(source, "refs/") && !bytes_equal(source, bytes_from_string("HEAD")))
        return false;
    return is_ref_pattern(destination, "refs/remotes/") ||
           (is_ref_pattern(destination, "refs/tags/") && bytes_equal(source, destination));
}

static bool is_host_or_user(Bytes name)
{
    return consists_of(name, ALPHANUMERICS "._-") && isalnum((unsigned char)name.data[0]);
}

static bool is_authority(Bytes authority, bool allows_user)
{
    if (memchr(authority.data, '@', authority.len) &&
        (!allows_user || !is_host_or_user(bytes_split_next(&authority, '@'))))
        return false;
    bool has_port = memchr(authority.data, ':', authority.len);
    return is_host_or_user(bytes_split_next(&authority, ':')) &&
           (!has_port || consists_of(authority, DIGITS));
}

/* HTTPS without a user, which can be a token, or SSH. A local repository is not inert: a push runs its hooks.
 */
static bool is_plain_url(const char *value)
{
    const char *https = skip_prefix(value, "https://"), *ssh = skip_prefix(value, "ssh://");
    const char *after_scheme = https ? https : ssh;
    if (!after_scheme && strstr(value, "://"))
        return false;
    Bytes path = bytes_from_string(after_scheme ? after_scheme : value);
    /* git knows "rsync:PATH" as a transport. */
    Bytes authority = bytes_split_next(&path, after_scheme ? '/' : ':');
    return is_authority(authority, /* allows_user= */ !https) && !bytes_equal_nocase(authority, "rsync") &&
           consists_of(path, https ? ALPHANUMERICS "._~/+-%" : ALPHANUMERICS "._~/+-") &&
           path.data[0] != '-' && !bytes_contain(path, bytes_from_string("%0")) &&
           !bytes_contain(path, bytes_from_string("%1"));
}

static bool is_object_filter(const char *value)
{
    const char *number = skip_prefix(value, "blob:limit=");
    if (!number)
        number = skip_prefix(value, "tree:");
    return number ? consists_of(bytes_from_string(number), DIGITS "kmg") : streq(value, "blob:none");
}

/* git writes "../" once for each level from the config's directory up to the superproject's work tree, and
 * then the submodule's path. */
static bool is_submodule_work_tree(const char *value, const char *config_path)
{
    const char *git_directory = strstr(config_path, "/.git/modules/");
    if (!git_directory || strstr(git_directory + 1, "/.git/") ||
        !strchr(git_directory + strlen("/.git/modules/"), '/'))
        return false;
    for (const char *slash = git_directory; value && (slash = strchr(slash + 1, '/'));)
        value = skip_prefix(value, "../");
    if (!value || !*value)
        return false;
    for (Bytes rest = bytes_from_string(value); rest.len > 0;) {
        Bytes name = bytes_split_next(&rest, '/');
        if (name.len == 0 || word_list_contains(". ..", name) || bytes_equal_nocase(name, ".git"))
            return false;
    }
    AUTO(free) char *path = xasprintf("%.*s/%s", (int)(git_directory - config_path), config_path, value);
    AUTO(close) int fd = directory_open(AT_FDCWD, path);
    return fd >= 0 || fd == -ENOENT;
}

static bool allows_type(const char *allowed_values, const char *type)
{
    return word_list_contains(allowed_values, bytes_from_string(type));
}

static bool is_allowed_value(const char *allowed, const char *value, const char *path)
{
    Bytes word = bytes_from_string(value);
    return (*value != '<' && word_list_contains(allowed, word)) ||
           (allows_type(allowed, "<boolean>") && word_list_contains("true false yes no on off 1 0", word)) ||
           (allows_type(allowed, "<text>") && *value != '-') ||
           (allows_type(allowed, "<ref>") && is_ref_name(value)) ||
           (allows_type(allowed, "<remote>") && is_ref_name(value)) ||
           (allows_type(allowed, "<url>") && is_plain_url(value)) ||
           (allows_type(allowed, "<fetch-refspec>") && is_fetch_refspec(value)) ||
           (allows_type(allowed, "<filter>") && is_object_filter(value)) ||
           (allows_type(allowed, "<submodule-work-tree>") && is_submodule_work_tree(value, path));
}

/* A remote's and a submodule's name become parts of paths and arguments. */
static bool is_allowed_subsection(const Statement *entry)
{
    const char *name = get_subsection(entry);
    if (!name)
        return true;
    if (!skip_prefix(entry->section, "submodule."))
        return is_ref_name(name);
    for (Bytes rest = bytes_from_string(name); rest.len > 0;)
        if (word_list_contains(". ..", bytes_split_next(&rest, '/')))
            return false;
    return *name && !strchr("-/", *name);
}

bool git_setting_is_listed(const Statement *entry)
{
    return get_allowed_values(entry);
}

bool git_setting_is_inert(const Statement *entry, const char *path)
{
    const char *allowed = get_allowed_values(entry);
    return entry->is_plain && allowed && is_allowed_subsection(entry) &&
           is_allowed_value(allowed, entry->value, path);
}

const char *git_setting_get_remote(const Statement *entry)
{
    const char *name = skip_prefix(entry->section, "remote.");
    if (name)
        return name;
    const char *allowed = get_allowed_values(entry);
    if (!allowed || !entry->value || !allows_type(allowed, "<remote>") || streq(entry->value, ".") ||
        is_plain_url(entry->value))
        return nullptr;
    return entry->value;
}
