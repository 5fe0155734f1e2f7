#include "fleet/config.h"

#include "base/path.h"
#include "bpf/include/layout.h"
#include "os/file.h"
#include "policy/settings/source_location.h"

static constexpr size_t MAX_RULES = 256;
static constexpr char NAME_CHARACTERS[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_.";

typedef struct {
    const char *path;
    const JsonDocument *document;
    Diagnostics *diagnostics;
} ConfigReader;

static SourceLocation get_location(const ConfigReader *reader, const cJSON *node)
{
    JsonPosition position = json_get_location(reader->document, node).value;
    return (SourceLocation){
        .scope = SCOPE_MANAGED, .file = reader->path, .line = position.line, .column = position.column};
}

#define CONFIG_ERROR(reader, node, ...) \
    source_error((reader)->diagnostics, get_location(reader, node), __VA_ARGS__)

/* `keys` ends with nullptr. `key_list` is the same keys, for the message. */
static int check_keys(const ConfigReader *reader, const cJSON *object, const char *const *keys,
                      const char *key_list)
{
    const cJSON *member;
    cJSON_ArrayForEach(member, object) {
        const char *const *key = keys;
        while (*key && !streq(*key, member->string))
            key++;
        if (!*key)
            return CONFIG_ERROR(reader, member, "unknown key \"%s\"; the keys here are %s", member->string,
                                key_list);
    }
    return 0;
}

static bool has_only_strings(const cJSON *container)
{
    const cJSON *item;
    cJSON_ArrayForEach(item, container)
        if (!cJSON_IsString(item))
            return false;
    return container->child != nullptr;
}

static int compile_globs(const ConfigReader *reader, const cJSON *cgroup, FleetRule *rule)
{
    for (Bytes rest = bytes_from_string(rule->cgroup), name; (name = path_next(&rest)).len > 0;) {
        AUTO(buffer_clear) Buffer pattern = {};
        /* A backslash is literal, since systemd's unit names contain them. */
        for (size_t i = 0; i < name.len; i++)
            buffer_add(&pattern,
                       name.data[i] == '\\' ? bytes_from_string("\\\\") : (Bytes){name.data + i, 1});
        Glob *glob = VEC_PUSH(&rule->globs, (Glob){});
        int r = glob_compile(buffer_bytes(&pattern), glob);
        if (r == -ENOTSUP)
            return CONFIG_ERROR(reader, cgroup, "cgroup: " GLOB_CLASS_ERROR);
        if (rule->globs.len > MAX_CGROUP_LEVEL || r < 0)
            return CONFIG_ERROR(
                reader, cgroup,
                "cgroup can have %d names of %d bytes at most, and only ASCII ranges in brackets",
                MAX_CGROUP_LEVEL, GLOB_MAX_TOKENS - 1);
    }
    return 0;
}

static int read_selector(const ConfigReader *reader, const cJSON *select, FleetRule *rule)
{
    TRY(check_keys(reader, select, (const char *[]){"cgroup", "namespaces", "labels", nullptr},
                   "cgroup, namespaces and labels"));
    const cJSON *cgroup = json_get(select, "cgroup");
    rule->cgroup = cJSON_GetStringValue(cgroup);
    rule->namespaces = json_get(select, "namespaces");
    rule->labels = json_get(select, "labels");
    if (!cgroup == !(rule->namespaces || rule->labels))
        return CONFIG_ERROR(reader, select, "select takes either cgroup, or namespaces and labels");
    if (cgroup && (!rule->cgroup || rule->cgroup[0] != '/' || !rule->cgroup[strspn(rule->cgroup, "/")] ||
                   strstr(rule->cgroup, "**")))
        return CONFIG_ERROR(
            reader, cgroup,
            "cgroup must be a path below /, with * for any one name; all below a match is guarded");
    if (rule->namespaces && !(cJSON_IsArray(rule->namespaces) && has_only_strings(rule->namespaces)))
        return CONFIG_ERROR(reader, rule->namespaces, "namespaces must be a list of one or more strings");
    if (rule->labels && !(cJSON_IsObject(rule->labels) && has_only_strings(rule->labels)))
        return CONFIG_ERROR(reader, rule->labels, "labels must be an object of one or more strings");
    return cgroup ? compile_globs(reader, cgroup, rule) : 0;
}

static int read_rule(const ConfigReader *reader, const cJSON *entry, FleetConfig *config)
{
    if (!cJSON_IsObject(entry))
        return CONFIG_ERROR(reader, entry, "each rule must be an object");
    TRY(check_keys(reader, entry, (const char *[]){"name", "select", "mode", "settings", nullptr},
                   "name, select, mode and settings"));
    const char *mode = json_text(entry, "mode"), *settings = json_text(entry, "settings");
    FleetRule rule = {.name = json_text(entry, "name"), .audit = mode && streq(mode, "audit")};
    if (!rule.name || !*rule.name || rule.name[strspn(rule.name, NAME_CHARACTERS)])
        return CONFIG_ERROR(reader, entry,
                            "each rule needs a name of letters, digits, \"-\", \"_\" and \".\"");
    VEC_EACH(other, &config->rules)
        if (streq(other->name, rule.name))
            return CONFIG_ERROR(reader, entry, "two rules are named \"%s\"", rule.name);
    if (!mode || (!rule.audit && !streq(mode, "enforce")))
        return CONFIG_ERROR(reader, entry, "mode must be \"audit\" or \"enforce\"");
    if (!settings || !*settings)
        return CONFIG_ERROR(reader, entry, "settings must be the path of a settings file");
    if (!cJSON_IsObject(json_get(entry, "select")))
        return CONFIG_ERROR(reader, entry, "select must be an object");
    if (config->rules.len == MAX_RULES)
        return CONFIG_ERROR(reader, entry, "more than 256 rules");
    AUTO(free) char *directory = path_join(reader->path, "..");
    rule.settings = path_join(directory, settings);
    return read_selector(reader, json_get(entry, "select"), VEC_PUSH(&config->rules, rule));
}

int config_read(const char *file, const char *path, Diagnostics *diagnostics, FleetConfig *ret)
{
    AUTO(buffer_clear) Buffer text = {};
    AUTO(config_clear) FleetConfig config = {};
    TRY_OR(diagnostics, file_read(file, MIB, &text), "cannot read %s", file);
    TRY(json_parse(path, buffer_bytes(&text), diagnostics, &config.document));
    /* An empty file may be one that is being saved, and must not release every cgroup. */
    if (!cJSON_IsArray(config.document.root))
        return diagnostics_set_error(diagnostics, -EINVAL,
                                     "%s: the config must be a list of rules; [] guards nothing", path);
    const ConfigReader reader = {.path = path, .document = &config.document, .diagnostics = diagnostics};
    const cJSON *entry;
    cJSON_ArrayForEach(entry, config.document.root)
        TRY(read_rule(&reader, entry, &config));
    *ret = EXCHANGE(config, (FleetConfig){});
    return 0;
}

void config_clear(FleetConfig *config)
{
    VEC_EACH(rule, &config->rules) {
        free(rule->settings);
        free(rule->globs.items);
        strings_clear(&rule->variables);
    }
    free(config->rules.items);
    json_clear(&config->document);
}

bool rule_selects_pod(const FleetRule *rule, const char *namespace, const cJSON *labels)
{
    const cJSON *expected;
    bool is_selected = !rule->namespaces;
    cJSON_ArrayForEach(expected, rule->namespaces)
        is_selected |= streq(expected->valuestring, namespace) || streq(expected->valuestring, "*");
    cJSON_ArrayForEach(expected, rule->labels) {
        const char *value = cJSON_GetStringValue(cJSON_GetObjectItemCaseSensitive(labels, expected->string));
        is_selected &= value && streq(value, expected->valuestring);
    }
    return is_selected && !rule->cgroup;
}
