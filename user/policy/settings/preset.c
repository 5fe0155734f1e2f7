#include "policy/settings/preset.h"

#include "base/path.h"

static const char PRESET_STANDARD[] = {
#embed "policy/standard.json" suffix(, 0)
};
static const char PRESET_CLOUD_VARIABLES[] = {
#embed "policy/cloud-variables.json" suffix(, 0)
};
static const char PRESET_HARMLESS_VARIABLES[] = {
#embed "policy/harmless-variables.json" suffix(, 0)
};
static const char PRESET_OPEN_HOME[] = {
#embed "policy/open-home.json" suffix(, 0)
};
static const char PRESET_AGENT_SIGN_IN[] = {
#embed "policy/agent-sign-in.json" suffix(, 0)
};

/* Variables that relocate a store. The preset's rules below `default_path` apply at the new path too. */
static const struct {
    const char *variable, *default_path; /* relative to the home; NULL to deny the variable's path itself */
} LOCATION_VARIABLES[] = {
    {"AWS_CONFIG_FILE", ".aws/config"},
    {"AWS_SHARED_CREDENTIALS_FILE", NULL},
    {"AWS_WEB_IDENTITY_TOKEN_FILE", NULL},
    {"AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE", NULL},
    {"AZURE_CONFIG_DIR", ".azure"},
    {"AZURE_FEDERATED_TOKEN_FILE", NULL},
    {"CARGO_HOME", ".cargo"},
    {"CLAUDE_CONFIG_DIR", ".claude"},
    {"CLOUDSDK_CONFIG", ".config/gcloud"},
    {"CODEX_HOME", ".codex"},
    {"DOCKER_CONFIG", ".docker"},
    {"GH_CONFIG_DIR", ".config/gh"},
    {"GNUPGHOME", ".gnupg"},
    {"GOOGLE_APPLICATION_CREDENTIALS", NULL},
    {"HF_HOME", ".cache/huggingface"},
    {"HISTFILE", NULL},
    {"KUBECONFIG", NULL},
    {"NETRC", NULL},
    {"NPM_CONFIG_USERCONFIG", ".npmrc"},
    {"npm_config_userconfig", ".npmrc"},
    {"PASSWORD_STORE_DIR", NULL},
    {"PGPASSFILE", NULL},
    {"REGISTRY_AUTH_FILE", NULL},
    {"TF_CLI_CONFIG_FILE", NULL},
    {"XDG_CACHE_HOME", ".cache"},
    {"XDG_CONFIG_HOME", ".config"},
    {"XDG_DATA_HOME", ".local/share"},
};

/* The stores that also hold settings. */
static const struct {
    const char *path;
    FileFormat format;
    ConfigKind kind;
} MIXED_STORES[] = {
    {.path = ".npmrc", .format = FORMAT_INI, .kind = CONFIG_STORE},
    {.path = ".yarnrc", .format = FORMAT_INI, .kind = CONFIG_STORE},
    {.path = ".yarnrc.yml", .format = FORMAT_YAML, .kind = CONFIG_STORE},
    {.path = ".config/gh/hosts.yml", .format = FORMAT_YAML, .kind = CONFIG_STORE},
    {.path = ".aws/config", .format = FORMAT_INI, .kind = CONFIG_STORE},
    {.path = ".claude.json", .format = FORMAT_JSON, .kind = CONFIG_STORE},
    {.path = ".claude/.claude.json", .format = FORMAT_JSON, .kind = CONFIG_STORE},
    {.path = ".claude/.credentials.json", .format = FORMAT_JSON, .kind = CONFIG_MASKED_ONLY},
    {.path = ".codex/auth.json", .format = FORMAT_JSON, .kind = CONFIG_MASKED_ONLY},
    {.path = ".gemini/.env", .format = FORMAT_DOTENV, .kind = CONFIG_MASKED_ONLY},
    {.path = ".gemini/oauth_creds.json", .format = FORMAT_JSON, .kind = CONFIG_MASKED_ONLY},
};

static int add_path(Policy *policy, PathEffect effect, const char *pattern, Diagnostics *diagnostics)
{
    return rule_tree_add(&policy->paths,
                         (PathRule){.effect = effect, .pattern = pattern, .source = PRESET_SOURCE},
                         diagnostics);
}

static void add_mixed_files(Policy *policy, const char *old_path, const char *moved)
{
    ARRAY_EACH(file, MIXED_STORES) {
        AUTO(free) char *path = path_join("/", file->path);
        const char *rest = path_strip_prefix(path, old_path);
        if (rest)
            config_files_add(&policy->config_files, moved, rest, file->format, file->kind);
    }
}

/* `spec` is a preset's path, which starts with "~/". */
static int add_if_moved(Policy *policy, PathEffect effect, const char *spec, const char *old_path,
                        const char *moved, Diagnostics *diagnostics)
{
    const char *rest = path_strip_prefix(spec + 1, old_path);
    if (effect == PATH_CREDENTIAL && path_strip_prefix(old_path, spec + 1))
        rest = "";
    if (!rest)
        return 0;
    AUTO(free) char *pattern = path_join(moved, rest);
    return add_path(policy, effect, pattern, diagnostics);
}

static int add_moved_store(Policy *policy, const Settings *settings, const char *default_path,
                           const char *new_path, Diagnostics *diagnostics)
{
    /* KUBECONFIG=/dev/null disables a tool's file. */
    if (path_strip_prefix(new_path, "/dev"))
        return 0;
    AUTO(free) char *moved = glob_escape(new_path);
    if (!default_path)
        return add_path(policy, PATH_CREDENTIAL, moved, diagnostics);

    AUTO(free) char *old_path = path_join("/", default_path);
    add_mixed_files(policy, old_path, new_path);
    VEC_EACH(file, settings) {
        if (file->scope != SCOPE_PRESET)
            continue;
        JSON_EACH(entry, settings_get(file, "sandbox.credentials.files"))
            TRY(add_if_moved(policy, PATH_CREDENTIAL, json_get(entry, "path")->valuestring, old_path, moved,
                             diagnostics));
        JSON_EACH(entry, settings_get(file, "sandbox.filesystem.allowRead"))
            TRY(add_if_moved(policy, PATH_ALLOW_READ, entry->valuestring, old_path, moved, diagnostics));
    }
    return 0;
}

static int add_moved_stores(Policy *policy, const Settings *settings, Diagnostics *diagnostics)
{
    ARRAY_EACH(entry, LOCATION_VARIABLES) {
        const char *value = base_directories_getenv(&policy->directories, entry->variable);
        char separator = streq(entry->variable, "KUBECONFIG") ? ':' : '\0';
        for (Bytes rest = bytes_from_string(value ? value : ""); rest.len > 0;) {
            AUTO(free) char *item = bytes_copy(bytes_split_next(&rest, separator));
            const char *in_home = skip_prefix(item, "~/"); /* some tools expand it themselves */
            AUTO(free)
            char *new_path =
                in_home ? path_join(policy->directories.home, in_home) : path_make_absolute(item);
            if (*item)
                TRY(add_moved_store(policy, settings, entry->default_path, new_path, diagnostics));
        }
    }
    return 0;
}

static int add_preset_text(Settings *settings, const char *name, const char *text, Diagnostics *diagnostics)
{
    return settings_add_text(settings, SCOPE_PRESET, name, bytes_from_string(text), diagnostics);
}

int preset_apply(Policy *policy, Settings *settings, bool guards_agent_process, Diagnostics *diagnostics)
{
    Setting preset = settings_find(settings, "sandbox.credentials.preset", SCOPES_TRUSTED, diagnostics);
    policy->standard_preset = !preset.value || streq(preset.value->valuestring, "standard");
    /* `doctor` runs the detector without the preset too. */
    TRY(add_preset_text(settings, PRESET_NAME, PRESET_HARMLESS_VARIABLES, diagnostics));
    if (!policy->standard_preset) {
        const char *variable = "CLAUDE_CODE_SUBPROCESS_ENV_SCRUB";
        const char *value = base_directories_getenv(&policy->directories, variable);
        if (!value || !streq(value, "1"))
            return 0;
        return add_preset_text(settings, variable, PRESET_CLOUD_VARIABLES, diagnostics);
    }

    TRY(add_preset_text(settings, PRESET_NAME, PRESET_STANDARD, diagnostics));
    TRY(add_preset_text(settings, PRESET_NAME, PRESET_CLOUD_VARIABLES, diagnostics));
    if (guards_agent_process)
        TRY(add_preset_text(settings, PRESET_OPEN_HOME_NAME, PRESET_OPEN_HOME, diagnostics));
    else
        TRY(add_preset_text(settings, PRESET_NAME, PRESET_AGENT_SIGN_IN, diagnostics));
    VEC_EACH(home, &policy->directories.homes)
        add_mixed_files(policy, "/", *home);
    return add_moved_stores(policy, settings, diagnostics);
}

void preset_list_stores(const char *home, Strings *into)
{
    const char *const texts[] = {PRESET_STANDARD, PRESET_AGENT_SIGN_IN};
    ARRAY_EACH(text, texts) {
        AUTO(cJSON_Delete) cJSON *preset = check_alloc(cJSON_Parse(*text));
        JSON_EACH(entry, json_get(preset, "sandbox.credentials.files"))
            strings_append_owned(into, path_join(home, json_text(entry, "path") + strlen("~/")));
    }
}
