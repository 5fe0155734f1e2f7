#include "policy/settings/profiles.h"

#include "base/path.h"
#include "base/regex.h"
#include "base/text.h"
#include "os/environment_list.h"
#include "os/file.h"
#include "policy/domain.h"
#include "policy/home_claude.h"
#include "policy/paths/glob.h"
#include "policy/paths/pattern_expansion.h"

/* The files in the order of PROFILE_NAMES, each followed by a NUL. */
static const char TEXTS[] = {
#embed "policy/profiles/github.json" suffix(, 0, )
#embed "policy/profiles/gitlab.json" suffix(, 0, )
#embed "policy/profiles/npm.json" suffix(, 0, )
#embed "policy/profiles/pypi.json" suffix(, 0, )
#embed "policy/profiles/aws.json" suffix(, 0, )
#embed "policy/profiles/claude.json" suffix(, 0, )
#embed "policy/profiles/codex.json" suffix(, 0, )
#embed "policy/profiles/gemini.json" suffix(, 0)
};

static char *expand_path(const BaseDirectories *directories, const char *spec)
{
    AUTO(free) char *path = glob_unescape(bytes_from_string(spec));
    return skip_prefix(path, "~/") ? path_join(directories->home, path + 2) : TAKE(path);
}

/* The last match counts, as it does for the tools. The result points into `text`. */
static Bytes find_last_capture(const char *pattern, Bytes text)
{
    AUTO(free) char *error = NULL;
    AUTO(regex_free) Regex *regex = check_alloc(regex_new(pattern, &error));
    AUTO(vec_free) Captures found = {};
    regex_capture(regex, without_byte_order_mark(text), &found);
    return found.len > 0 ? found.items[found.len - 1] : bytes_from_string("");
}

/* Appends the value of an entry of "names". It can contain a password, so `into` must be sensitive. */
static void lookup_value(const cJSON *name, const BaseDirectories *directories, Buffer *into)
{
    const char *unless = json_text(name, "variablesUnless"), *value = NULL;
    JSON_EACH(variable, json_get(name, "variables"))
        if ((!value || !*value) && !(unless && environment_lookup(directories->environment, unless)))
            value = environment_lookup(directories->environment, variable->valuestring);
    buffer_add_text(into, value ? value : "");
    JSON_EACH(pattern, json_get(name, "patterns")) {
        JSON_EACH(file, json_get(name, "files")) {
            AUTO(free) char *path = expand_path(directories, file->valuestring);
            AUTO(buffer_clear) Buffer text = {.sensitive = true};
            if (into->len == 0 && file_read(path, MIB, &text) >= 0)
                buffer_add(into, find_last_capture(pattern->valuestring, buffer_bytes(&text)));
        }
    }
    if (into->len == 0 && json_text(name, "default"))
        buffer_add_text(into, json_text(name, "default"));
}

static bool parse_url_host(const char *url, Host *ret)
{
    const char *start = strstr(url, "//") ? strstr(url, "//") + 2 : url;
    Bytes authority = {start, strcspn(start, "/?#")};
    const char *userinfo_end = memrchr(authority.data, '@', authority.len);
    return host_parse(
        bytes_trim(userinfo_end ? bytes_skip(authority, (size_t)(userinfo_end - start) + 1) : authority),
        ret);
}

static void define_value(cJSON *values, const char *name, const char *suffix, char *value)
{
    AUTO(free) char *key = xasprintf("${%s%s}", name, suffix);
    json_set(values, key, cJSON_CreateString(value));
    free(value);
}

static int define_name(const char *profile, const cJSON *name, const BaseDirectories *directories,
                       cJSON *values, Diagnostics *diagnostics)
{
    AUTO(buffer_clear) Buffer value = {.sensitive = true};
    Host host;
    lookup_value(name, directories, &value);
    if (value.len == 0 && json_text(name, "missing"))
        return diagnostics_set_error(diagnostics, -ENOENT, "the %s profile finds no %s: %s", profile,
                                     name->string, json_text(name, "missing"));
    if (value.len == 0)
        return 0;
    if (json_get(name, "isPath")) {
        bool is_in_home = skip_prefix(value.data, "~/");
        AUTO(free)
        char *path = is_in_home ? expand_path(directories, value.data) : path_make_absolute(value.data);
        define_value(values, name->string, "", path_spec_format(directories, path));
        return 0;
    }
    if (!parse_url_host(value.data, &host))
        return diagnostics_set_error(
            diagnostics, -EINVAL, "the %s profile cannot read the address of your %s", profile, name->string);
    Buffer pattern = {};
    for (const char *at = host.name; *at; at++)
        buffer_format(&pattern, "%s%c", *at == '.' ? "\\" : "", *at);
    define_value(values, name->string, "", xstrdup(host.name));
    define_value(values, name->string, ".port", host_text(&host));
    define_value(values, name->string, ".pattern", buffer_take(&pattern));
    return 0;
}

/* Replaces each ${NAME} in *text. Returns false if `values` does not define one. */
static bool substitute_text(char **text, const cJSON *values)
{
    size_t offset = 0;
    for (const char *start; *text && (start = strstr(*text + offset, "${"));) {
        size_t length = strcspn(start, "}") + 1;
        AUTO(free) char *key = bytes_copy((Bytes){start, length});
        const cJSON *value = cJSON_GetObjectItemCaseSensitive(values, key);
        if (!value)
            return false;
        offset = (size_t)(start - *text) + strlen(value->valuestring);
        free(EXCHANGE(
            *text, xasprintf("%.*s%s%s", (int)(start - *text), *text, value->valuestring, start + length)));
    }
    return true;
}

static bool mask_finds_secret(const cJSON *mask, const BaseDirectories *directories)
{
    AUTO(buffer_clear) Buffer text = {.sensitive = true};
    AUTO(free)
    char *path = json_text(mask, "path") ? expand_path(directories, json_text(mask, "path")) : NULL;
    const char *value = path ? NULL : environment_lookup(directories->environment, json_text(mask, "name")),
               *extract = json_text(mask, "extract");
    if (path)
        (void)file_read(path, MIB, &text);
    Bytes content = value ? bytes_from_string(value) : buffer_bytes(&text);
    return (extract ? find_last_capture(extract, content) : content).len > 0;
}

/* Substitutes recursively. Returns false if the parent must remove `node`. */
static bool substitute_node(cJSON *node, const cJSON *values, const BaseDirectories *directories)
{
    bool is_complete = substitute_text(&node->string, values) && substitute_text(&node->valuestring, values);
    for (cJSON *child = node->child, *next; child; child = next) {
        next = child->next;
        if (substitute_node(child, values, directories))
            continue;
        is_complete &= cJSON_IsArray(node) ? !streq(node->string, "injectHosts")
                                           : node->string && streq(node->string, "create");
        cJSON_Delete(cJSON_DetachItemViaPointer(node, child));
    }
    return is_complete && (!json_get(node, "mode") || mask_finds_secret(node, directories));
}

static void define_encoded_paths(const BaseDirectories *directories, cJSON *values)
{
    AUTO(free) char *main_work_tree = home_claude_find_main_work_tree(directories);
    define_value(values, "encodedProject", "", home_claude_encode_path(directories->project));
    if (directories->git_root)
        define_value(values, "encodedGitRoot", "", home_claude_encode_path(directories->git_root));
    if (main_work_tree)
        define_value(values, "encodedMainWorkTree", "", home_claude_encode_path(main_work_tree));
}

int profile_resolve(const char *name, const BaseDirectories *directories, Diagnostics *diagnostics,
                    cJSON **ret)
{
    AUTO(cJSON_Delete) cJSON *profile = NULL;
    AUTO(cJSON_Delete) cJSON *values = check_alloc(cJSON_CreateObject());
    const char *text = TEXTS;
    for (Bytes names = bytes_from_string(PROFILE_NAMES); names.len > 0; text += strlen(text) + 1)
        if (bytes_equal(bytes_split_next(&names, ' '), bytes_from_string(name)))
            profile = check_alloc(cJSON_Parse(text));
    if (!profile)
        return diagnostics_set_error(diagnostics, -EINVAL,
                                     "there is no profile \"%s\"; choose from " PROFILE_NAMES, name);
    if (json_get(profile, "create"))
        define_encoded_paths(directories, values);
    JSON_EACH(entry, json_get(profile, "names"))
        TRY(define_name(name, entry, directories, values, diagnostics));
    substitute_node(profile, values, directories);
    *ret = TAKE(profile);
    return 0;
}

static void add_requirements(const cJSON *profile, const BaseDirectories *directories,
                             ProfileRequirements *into)
{
    JSON_EACH(entry, json_get(profile, "env")) {
        AUTO(free) char *value = expand_path(directories, entry->valuestring);
        strings_append_owned(&into->variables, xasprintf("%s=%s", entry->string, value));
    }
    JSON_EACH(entry, json_get(profile, "create")) {
        ProfileFile file = {.path = expand_path(directories, entry->string)};
        string_replace(&file.content, entry->valuestring);
        VEC_PUSH(&into->files, file);
    }
}

void profile_requirements_clear(ProfileRequirements *requirements)
{
    VEC_EACH(file, &requirements->files) {
        free(file->path);
        free(file->content);
    }
    free(requirements->files.items);
    strings_clear(&requirements->variables);
}

int profiles_add(const Strings *names, PolicyOptions *options, Diagnostics *diagnostics,
                 ProfileRequirements *requirements)
{
    AUTO(base_directories_clear) BaseDirectories directories = {};
    if (names->len > 0)
        TRY(base_directories_find(options, diagnostics, &directories));
    VEC_EACH(name, names) {
        AUTO(cJSON_Delete) cJSON *profile = NULL;
        TRY(profile_resolve(*name, &directories, diagnostics, &profile));
        if (requirements)
            add_requirements(profile, &directories, requirements);
        AUTO(cJSON_Delete) cJSON *settings = check_alloc(cJSON_CreateObject());
        static const char *const POLICY_KEYS[] = {"sandbox", "ownSandbox", "state"};
        ARRAY_EACH(key, POLICY_KEYS)
            if (json_get(profile, *key))
                json_set(settings, *key, cJSON_DetachItemFromObject(profile, *key));
        AUTO(free) char *text = check_alloc(cJSON_PrintUnformatted(settings));
        strings_append_owned(&options->profile_texts, xasprintf("the %s profile\n%s", *name, text));
    }
    return 0;
}

bool profiles_contain_variable(const char *variable)
{
    AUTO(free) char *quoted = xasprintf("\"%s\"", variable);
    return memmem(TEXTS, sizeof(TEXTS), quoted, strlen(quoted));
}
