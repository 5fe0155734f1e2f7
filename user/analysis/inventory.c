#include "analysis/inventory.h"

#include <fnmatch.h>

#include "analysis/variable_verdict.h"
#include "base/path.h"
#include "masking/copies.h"
#include "masking/environment.h"
#include "masking/file_redaction.h"
#include "os/file.h"
#include "policy/settings/preset.h"
#include "secrets/text_scan.h"

#define MAX_DIRECTORIES 4000

/* These do not always hold a secret, so the preset does not deny them. */
static const char *const IN_HOME[] = {
    ".env",
    ".envrc",
    ".secrets",
    ".m2/settings.xml",
    ".gradle/gradle.properties",
    ".bundle/config",
    ".config/pip/pip.conf",
    ".pip/pip.conf",
    ".config/pypoetry/auth.toml",
    ".config/composer/auth.json",
    ".config/rclone/rclone.conf",
    ".config/sops/age/keys.txt",
    ".config/doctl/config.yaml",
    ".config/stripe/config.toml",
    ".config/helm/repositories.yaml",
    ".databrickscfg",
    ".fly/config.yml",
    ".pulumi/credentials.json",
    ".sentryclirc",
};
static const char *const IN_PROJECT[] = {
    ".env",
    ".env.*",
    "*.env",
    ".envrc",
    ".dev.vars",
    "*.pem",
    "*.key",
    "*.ppk",
    "id_*",
    ".npmrc",
    ".pypirc",
    ".netrc",
    ".git-credentials",
    "credentials",
    "*credentials*.json",
    "*secret*.@(json|yaml|yml|toml)",
    "*service?account*.json",
    "*.tfvars",
    "*.tfstate",
    "kubeconfig",
    ".mcp.json",
};
static const char *const KEY_STORES[] = {"*.p12", "*.pfx", "*.jks", "*.keystore", "master.key"};
static const char *const EXAMPLES[] = {"*example*", "*sample*", "*template*", "*.dist", "*.pub"};
static const char *const SKIPPED_DIRECTORIES[] = {
    "node_modules", ".git",   "vendor", "venv",    ".venv", "site-packages", "__pycache__", ".tox",
    "target",       ".cache", ".next",  ".gradle", ".yarn", ".pnpm-store",   "testdata",    "fixtures",
};

typedef struct {
    Masks masks;
    Inventory *inventory;
    Map *copied_paths; /* the real path of each file that `run` replaces with a copy */
} Scan;

static bool matches_any(const char *const *patterns, size_t count, const char *name)
{
    while (count-- > 0)
        if (fnmatch(patterns[count], name, FNM_EXTMATCH) == 0)
            return true;
    return false;
}

#define MATCHES(patterns, name) matches_any(patterns, COUNT(patterns), name)

static void add_item(const Scan *scan, InventoryItem item)
{
    if (map_add(&scan->inventory->names, item.is_file, bytes_from_string(item.name)))
        VEC_PUSH(&scan->inventory->items, item)->name = xstrdup(item.name);
}

/* A mask that finds no secret can leave the value exposed. */
static Exposure get_state(const Scan *scan, const Credential *rule, bool is_set)
{
    if (!masks_is_masked(&scan->masks, rule))
        return STATE_DENIED;
    return !is_set || store_holds(scan->masks.store, rule) ? STATE_MASKED : STATE_EXPOSED;
}

static void add_listed_variable(const Scan *scan, char *name, const Credential *rule, const char *found_in)
{
    Exposure state = get_state(scan, rule, !found_in);
    add_item(scan,
             (InventoryItem){.name = name, .state = state, .source = rule->source, .found_in = found_in});
}

static void add_environment(const Scan *scan)
{
    for (char **entry = environ; *entry; entry++) {
        Bytes value = bytes_from_string(*entry);
        AUTO(free) char *name = bytes_copy(bytes_split_next(&value, '='));
        const Credential *rule =
            credentials_find_variable(&scan->masks.policy->credentials, bytes_from_string(name));
        Verdict verdict;
        if (rule && value.len > 0)
            add_listed_variable(scan, name, rule, nullptr);
        else if (!rule && get_unlisted_variable_verdict(&scan->masks, name, value, &verdict))
            add_item(scan, (InventoryItem){.name = name, .state = verdict.state, .source = verdict.source});
    }
}

/* Adds a variable that the script or settings file `path` sets. A later shell exports it. */
static void add_exported_variable(const Scan *scan, char *name, const char *path)
{
    const Policy *policy = scan->masks.policy;
    const Credential *rule = credentials_find_variable(&policy->credentials, bytes_from_string(name));
    InventoryItem item = {.name = name, .state = STATE_EXPOSED, .found_in = path};
    if (policy->standard_preset &&
        !credentials_allow_variable(&policy->credentials, bytes_from_string(name))) {
        item.state = STATE_DENIED;
        item.source = PRESET_SOURCE;
    }
    if (rule)
        add_listed_variable(scan, name, rule, path);
    else
        add_item(scan, item);
}

static void add_config_file(const Scan *scan, const ConfigFile *file)
{
    const Policy *policy = scan->masks.policy;
    AUTO(strings_clear) Strings names = {};
    bool exports = file->format == FORMAT_SHELL || strings_contain(&policy->settings_paths, file->path);
    if (exports)
        file_has_secret(file->path, &names);
    AUTO(buffer_clear) Buffer copy = {.sensitive = true};
    AUTO(diagnostics_clear) Diagnostics unused = {};
    int state = copies_read_file(&scan->masks, file, &unused, &copy);
    bool has_sentinels = state == COPY_REDACTED && file->format == FORMAT_DOTENV;
    InventoryItem item = {.name = file->path,
                          .is_file = true,
                          .state = has_sentinels ? STATE_MASKED : STATE_DENIED,
                          .source = {.scope = SCOPE_BUILT_IN, .file = "shown without its secrets"}};
    if (state > COPY_UNCHANGED)
        map_add(scan->copied_paths, 0, bytes_from_string(file->real_path));
    if (state > COPY_UNCHANGED && names.len == 0)
        add_item(scan, item);
    VEC_EACH(name, &names)
        add_exported_variable(scan, *name, file->path);
}

static void add_file(const Scan *scan, char *path)
{
    AUTO(free) char *real_path = path_resolve(path);
    if (real_path && map_get(scan->copied_paths, 0, bytes_from_string(real_path)))
        return;
    Verdict verdict = get_path_verdict(&scan->masks, path, false);
    Exposure state = verdict.mask ? get_state(scan, verdict.mask, true) : verdict.state;
    add_item(scan, (InventoryItem){.name = path, .is_file = true, .state = state, .source = verdict.source});
}

static bool may_lack_secret(const Policy *policy, const char *path)
{
    if (config_files_find(&policy->config_files, path))
        return true;
    return MATCHES(((const char *[]){"*history", "*rc", "config.json"}), basename(path)) &&
           !strstr(path, "netrc");
}

/* A store that is denied as a whole can have files that are not. */
static void add_store(const Scan *scan, char *path)
{
    AUTO(listing_clear) DirectoryListing listing = {};
    struct stat status;
    if (stat(path, &status) < 0 ||
        (S_ISDIR(status.st_mode) ? listing_read(AT_FDCWD, path, &listing) >= 0 && listing.entries.len == 0
                                 : status.st_size == 0))
        return;
    Exposure state = get_path_verdict(&scan->masks, path, false).state;
    if (state != STATE_EXPOSED || !may_lack_secret(scan->masks.policy, path) || file_has_secret(path, NULL))
        add_file(scan, path);
    VEC_EACH(entry, &listing.entries) {
        AUTO(free) char *file = path_join(path, entry->name);
        if (state == STATE_DENIED && get_path_verdict(&scan->masks, file, false).state != STATE_DENIED &&
            file_has_secret(file, NULL))
            add_file(scan, file);
    }
}

static void add_home(const Scan *scan)
{
    const Policy *policy = scan->masks.policy;
    AUTO(strings_clear) Strings stores = {};
    VEC_EACH(rule, &policy->paths.rules)
        if (rule->effect == PATH_CREDENTIAL && !rule->via &&
            !glob_has_wildcard(bytes_from_string(rule->pattern)))
            strings_append_owned(&stores, glob_unescape(bytes_from_string(rule->pattern)));
    if (!policy->standard_preset)
        preset_list_stores(policy->directories.home, &stores);
    VEC_EACH(path, &stores)
        add_store(scan, *path);
    ARRAY_EACH(name, IN_HOME) {
        AUTO(free) char *path = path_join(policy->directories.home, *name);
        if (file_has_secret(path, NULL))
            add_file(scan, path);
    }
}

/* Uses the parser that `run` uses, where it would use one. */
static bool project_file_has_secret(const char *path)
{
    AUTO(buffer_clear) Buffer text = {.sensitive = true};
    if (format_detect(path) != FORMAT_DOTENV)
        return file_has_secret(path, nullptr);
    return file_read(path, MIB, &text) >= 0 &&
           redact_finds_secret(&(ScanOptions){.format = FORMAT_DOTENV, .level = SCAN_DETECTED},
                               buffer_bytes(&text));
}

/* Breadth-first, so that MAX_DIRECTORIES cuts off only the deepest directories. */
static void add_project(const Scan *scan)
{
    const BaseDirectories *directories = &scan->masks.policy->directories;
    AUTO(strings_clear) Strings queue = {};
    strings_add_unique(&queue, directories->git_root && !streq(directories->git_root, directories->home)
                                   ? directories->git_root
                                   : directories->project);
    for (size_t next = 0; next < size_min(queue.len, MAX_DIRECTORIES); next++) {
        AUTO(listing_clear) DirectoryListing listing = {};
        const char *directory = queue.items[next];
        (void)listing_read(AT_FDCWD, directory, &listing);
        VEC_EACH(entry, &listing.entries) {
            bool descends = entry->type == DT_DIR && !MATCHES(SKIPPED_DIRECTORIES, entry->name) &&
                            !(*entry->name == '.' && streq(directory, directories->home));
            bool is_store = entry->type != DT_DIR && MATCHES(KEY_STORES, entry->name);
            if (!descends && !is_store &&
                (entry->type == DT_DIR || !MATCHES(IN_PROJECT, entry->name) ||
                 MATCHES(EXAMPLES, entry->name)))
                continue;
            AUTO(free) char *path = path_join(directory, entry->name);
            if (descends)
                strings_append_owned(&queue, TAKE(path));
            else if (is_store || project_file_has_secret(path))
                add_file(scan, path);
        }
    }
    scan->inventory->is_partial = queue.len > MAX_DIRECTORIES;
}

int inventory_scan(const Policy *policy, Diagnostics *diagnostics, Inventory *into)
{
    AUTO(store_free) SecretStore *store = store_new();
    AUTO(map_clear) Map copied_paths = {};
    Scan scan = {
        .masks = {.policy = policy, .store = store}, .inventory = into, .copied_paths = &copied_paths};
    int r = masks_try(&scan.masks, diagnostics);
    if (r >= 0)
        r = environment_store_denied(&scan.masks, diagnostics);
    if (r >= 0) {
        add_environment(&scan);
        VEC_EACH(file, &policy->config_files.files)
            if (file->kind == CONFIG_SETTINGS && !file->is_overridden)
                add_config_file(&scan, file);
        add_home(&scan);
        add_project(&scan);
    }
    masks_clear_rules(&scan.masks);
    return r;
}

void inventory_clear(Inventory *inventory)
{
    VEC_EACH(item, &inventory->items)
        free(item->name);
    free(inventory->items.items);
    map_clear(&inventory->names);
}
