#include "policy/settings/snapshot.h"

#define ALLOWED_DOMAINS "sandbox.network.allowedDomains"
#define ALLOW_READ "sandbox.filesystem.allowRead"
#define CREDENTIAL_FILES "sandbox.credentials.files"

static const struct {
    const char *key;
    const char *value;      /* the JSON text of the restrictive value; NULL if every value restricts */
    const char *exceptions; /* the list that this restriction is unusable without, or NULL */
} RESTRICTIONS[] = {
    {.key = "permissions.deny"},
    {.key = "sandbox.allowUnsandboxedCommands", .value = "false"},
    {.key = "sandbox.credentials.allowPlaintextInject", .value = "false"},
    {.key = "sandbox.credentials.preset", .value = "\"standard\""},
    {.key = "sandbox.credentials.sigv4.presigned", .value = "\"deny\""},
    {.key = "sandbox.credentials.sigv4.sigv4a", .value = "\"deny\""},
    {.key = "sandbox.credentials.sigv4.streaming", .value = "\"deny\""},
    {.key = "sandbox.enableWeakerNestedSandbox", .value = "false"},
    {.key = "sandbox.filesystem.allowManagedReadPathsOnly", .value = "true", .exceptions = ALLOW_READ},
    {.key = "sandbox.filesystem.deny", .exceptions = ALLOW_READ},
    {.key = "sandbox.filesystem.denyRead", .exceptions = ALLOW_READ},
    {.key = "sandbox.filesystem.denyWrite"},
    {.key = "sandbox.filesystem.disabled", .value = "false"},
    {.key = "sandbox.network.allowAllUnixSockets", .value = "false"},
    {.key = "sandbox.network.allowManagedDomainsOnly", .value = "true", .exceptions = ALLOWED_DOMAINS},
    {.key = "sandbox.network.deniedDomains"},
    {.key = "sandbox.network.deny"},
    {.key = "sandbox.network.httpProxyPort"},
    {.key = "sandbox.network.socksProxyPort"},
    {.key = "sandbox.network.strictAllowlist", .value = "true"},
};

/* Does nothing if `file` does not set `key`, which has at least two components. */
static void copy_key(const SettingsFile *file, const char *key, cJSON *into)
{
    const cJSON *value = settings_get(file, key);
    if (!value)
        return;
    const char *dot = strrchr(key, '.');
    AUTO(free) char *parent = bytes_copy((Bytes){.data = key, .len = (size_t)(dot - key)});
    json_set(json_ensure(into, parent, /* list= */ false), dot + 1, cJSON_Duplicate(value, true));
}

static bool has_value(const cJSON *node, const char *expected)
{
    AUTO(free) char *text = check_alloc(cJSON_PrintUnformatted(node));
    return streq(text, expected);
}

static void add_deny(cJSON *into, const char *list_key, const char *name_key, const char *name)
{
    if (!name)
        return;
    cJSON *entry = json_append_object(into, list_key);
    json_set(entry, name_key, cJSON_CreateString(name));
    json_set(entry, "mode", cJSON_CreateString("deny"));
}

/* A mask also permits injection, so it becomes a deny. */
static void copy_credentials(const SettingsFile *file, const char *list_key, const char *name_key,
                             cJSON *into)
{
    JSON_EACH(entry, settings_get(file, list_key))
        add_deny(into, list_key, name_key, json_text(entry, name_key));
}

static cJSON *extract_restrictions(const SettingsFile *file, bool keep_allowed_domains)
{
    cJSON *restrictions = check_alloc(cJSON_CreateObject());
    ARRAY_EACH(restriction, RESTRICTIONS) {
        const cJSON *value = settings_get(file, restriction->key);
        if (!value || (restriction->value && !has_value(value, restriction->value)))
            continue;
        copy_key(file, restriction->key, restrictions);
        if (restriction->exceptions)
            copy_key(file, restriction->exceptions, restrictions);
    }
    if (keep_allowed_domains)
        copy_key(file, ALLOWED_DOMAINS, restrictions);
    copy_credentials(file, CREDENTIAL_FILES, "path", restrictions);
    copy_credentials(file, "sandbox.credentials.envVars", "name", restrictions);
    add_deny(restrictions, CREDENTIAL_FILES, "path",
             json_text(file->document.root, "sandbox.network.tlsTerminate.caKeyPath"));
    return restrictions;
}

/* With guards_agent_process the network is open by default, so allowedDomains is a restriction. */
static char *create_snapshot(const SettingsFile *file, bool guards_agent_process)
{
    AUTO(cJSON_Delete) cJSON *snapshot = check_alloc(cJSON_CreateObject());
    json_set(snapshot, "path", cJSON_CreateString(file->path));
    json_set(snapshot, "scope", cJSON_CreateNumber(file->scope));
    json_set(snapshot, "settings", extract_restrictions(file, guards_agent_process));
    return check_alloc(cJSON_PrintUnformatted(snapshot));
}

static bool contains_file(const Settings *settings, const char *path)
{
    VEC_EACH(file, settings)
        if (streq(file->path, path))
            return true;
    return false;
}

/* Inserts it before the other files of `scope`, so that its single-valued keys take precedence. */
static int insert_file(Settings *settings, Scope scope, const char *path, const cJSON *content,
                       Diagnostics *diagnostics)
{
    AUTO(free) char *text = check_alloc(cJSON_PrintUnformatted(content));
    TRY(settings_add_text(settings, scope, path, bytes_from_string(text), diagnostics));
    size_t index = settings->len - 1;
    SettingsFile file = settings->items[index];
    buffer_add_text(&file.text, text);
    for (; index > 0 && settings->items[index - 1].scope >= scope; index--)
        settings->items[index] = settings->items[index - 1];
    settings->items[index] = file;
    return 0;
}

int snapshots_update(Snapshots *snapshots, const PolicyOptions *options, Settings *settings,
                     Strings *settings_paths, Diagnostics *diagnostics)
{
    bool has_allowed_domains = false;
    VEC_EACH(file, settings) {
        strings_append_owned(&snapshots->texts, create_snapshot(file, options->guards_agent_process));
        has_allowed_domains |= settings_get(file, ALLOWED_DOMAINS) != nullptr;
    }
    VEC_EACH(text, &options->snapshots) {
        AUTO(cJSON_Delete) cJSON *snapshot = cJSON_Parse(*text);
        const char *path = json_text(snapshot, "path");
        const cJSON *scope = json_get(snapshot, "scope"), *content = json_get(snapshot, "settings");
        if (!path || !content || !cJSON_IsNumber(scope) || scope->valueint < 0 ||
            scope->valueint > SCOPE_USER)
            return diagnostics_set_error(diagnostics, -EBADMSG,
                                         "a stored snapshot of a settings file is invalid");
        if (contains_file(settings, path))
            continue;
        /* If another file closes the network, this file's allowedDomains would only widen it. */
        AUTO(cJSON_Delete)
        cJSON *restrictions = extract_restrictions(&(SettingsFile){.document.root = (cJSON *)content},
                                                   options->guards_agent_process && !has_allowed_domains);
        TRY(insert_file(settings, (Scope)scope->valueint, strings_append_owned(settings_paths, xstrdup(path)),
                        restrictions, diagnostics));
        strings_append_owned(&snapshots->texts, xstrdup(*text));
        strings_append_owned(&snapshots->missing_paths, xstrdup(path));
    }
    return 0;
}

void snapshots_copy_texts(const Snapshots *snapshots, Strings *into)
{
    strings_clear(into);
    VEC_EACH(text, &snapshots->texts)
        strings_append_owned(into, xstrdup(*text));
}

void snapshots_clear(Snapshots *snapshots)
{
    strings_clear(&snapshots->texts);
    strings_clear(&snapshots->missing_paths);
}

bool snapshots_contain_path(const Strings *texts, const char *path)
{
    VEC_EACH(text, texts) {
        AUTO(cJSON_Delete) cJSON *snapshot = cJSON_Parse(*text);
        if (json_text(snapshot, "path") && streq(json_text(snapshot, "path"), path))
            return true;
    }
    return false;
}

char *snapshots_describe_missing(const Snapshots *snapshots)
{
    if (snapshots->missing_paths.len == 0)
        return nullptr;
    AUTO(free) char *paths = strings_join(&snapshots->missing_paths, ", ");
    return xasprintf(
        "the denies of a removed or empty settings file still hold; to lift them, write {} to %s", paths);
}
