/* `credguard policy`: one report, printed as JSON or as a table. */
#include "base/text.h"
#include "cli/commands.h"
#include "policy/session_view.h"

/* Appends an entry to `list`. Its subject is the member `key`, with `value`. */
static cJSON *add_entry(cJSON *list, const char *mode, const char *key, const char *value,
                        SourceLocation source)
{
    AUTO(free) char *location = source_text(source);
    cJSON *entry = json_append_object(list, /* path= */ "");
    json_add_text(entry, "mode", mode);
    json_add_text(entry, key, value);
    json_add_text(entry, "scope", scope_name(source.scope));
    json_add_text(entry, "source", location);
    return entry;
}

static void add_paths(cJSON *report, const Policy *policy)
{
    static const char *const MODES[] = {
        [PATH_CREDENTIAL] = "deny",        [PATH_DENY_READ] = "denyRead",   [PATH_ALLOW_READ] = "allowRead",
        [PATH_ALLOW_WRITE] = "allowWrite", [PATH_DENY_WRITE] = "denyWrite",
    };
    cJSON *list = check_alloc(cJSON_AddArrayToObject(report, "files"));
    VEC_EACH(rule, &policy->paths.rules) {
        AUTO(free) char *path = rule->masks ? glob_unescape(bytes_from_string(rule->pattern)) : NULL;
        const Credential *file =
            path ? credentials_find(&policy->credentials, true, bytes_from_string(path)) : NULL;
        bool masked = file && file->masked;
        cJSON *entry =
            add_entry(list, masked ? "mask" : MODES[rule->effect], "path", rule->pattern, rule->source);
        json_add_text(entry, "via", rule->via);
        if (masked)
            report_add_mask(entry, file, &policy->network);
        while (masked && (file = credentials_get_next_entry(&policy->credentials, file)))
            report_add_mask(add_entry(list, "mask", "path", rule->pattern, file->source), file,
                            &policy->network);
    }
}

static void add_view(cJSON *report, const Policy *policy)
{
    cJSON *list = check_alloc(cJSON_AddArrayToObject(report, "view"));
    VEC_EACH(root, &policy->view.roots)
        if (session_view_find_root(&policy->view, &policy->paths, root->path))
            add_entry(list, view_root_is_writable(root) ? "private" : "hidden", "path", root->path,
                      SOURCE_BUILT_IN);
    VEC_EACH(path, &policy->view.shown_paths)
        add_entry(list, "shown", "path", *path, SOURCE_BUILT_IN);
}

static void add_variables(cJSON *report, const Policy *policy)
{
    cJSON *list = check_alloc(cJSON_AddArrayToObject(report, "variables"));
    VEC_EACH(rule, &policy->credentials.rules) {
        if (rule->is_file)
            continue;
        cJSON *entry = add_entry(list, rule->masked ? "mask" : "deny", "name", rule->name, rule->source);
        if (rule->masked)
            report_add_mask(entry, rule, &policy->network);
    }
}

static void add_hosts(cJSON *list, const char *mode, const DomainList *hosts)
{
    VEC_EACH(rule, hosts) {
        AUTO(free) char *text = domain_rule_format(rule);
        add_entry(list, mode, "host", text, rule->source);
    }
}

static void add_network(cJSON *report, const Network *network)
{
    cJSON *list = check_alloc(cJSON_AddArrayToObject(report, "network"));
    add_hosts(list, "allow", &network->allowed);
    add_hosts(list, "deny", &network->denied);
    add_hosts(list, "exclude", &network->excluded);
    VEC_EACH(rule, &network->unix_sockets)
        add_entry(list, "allow", "socket", rule->path, rule->source);
}

static cJSON *make_report(const Policy *policy, const Strings *notes)
{
    cJSON *report = check_alloc(cJSON_CreateObject());
    json_add_text(report, "project", policy->directories.project);
    cJSON *list = check_alloc(cJSON_AddArrayToObject(report, "settings"));
    VEC_EACH(file, &policy->files)
        add_entry(list, "read", "file", file->file, *file);
    list = check_alloc(cJSON_AddArrayToObject(report, "switches"));
    VEC_EACH(setting, &policy->scalar_settings)
        add_entry(list, setting->value, "key", setting->key, setting->source);
    add_paths(report, policy);
    add_view(report, policy);
    add_variables(report, policy);
    add_network(report, &policy->network);
    list = check_alloc(cJSON_AddArrayToObject(report, "notes"));
    VEC_EACH(note, notes)
        json_add_text(list, NULL, *note);
    return report;
}

/* An entry starts with its mode, its subject, its scope and its source. Details follow. */
static void print_entry(const cJSON *entry)
{
    const cJSON *mode = entry->child, *subject = mode->next, *scope = subject->next, *source = scope->next;
    AUTO(buffer_clear) Buffer description = {};
    buffer_add_text(&description, subject->valuestring);
    for (const cJSON *detail = source->next; detail; detail = detail->next) {
        buffer_format(&description, ", %s", detail->string);
        if (!detail->child)
            buffer_format(&description, " %s", detail->valuestring ? detail->valuestring : "none");
        JSON_EACH(item, detail)
            buffer_format(&description, " %s", item->valuestring);
    }
    print_line(stdout, "  %-10s %-55s %s", mode->valuestring, description.data,
               (streq(subject->string, "file") ? scope : source)->valuestring);
}

static void print_table(const cJSON *report)
{
    JSON_EACH(section, report) {
        if (section->valuestring)
            print_line(stdout, "%s %s", section->string, section->valuestring);
        if (!cJSON_IsObject(section->child))
            continue;
        printf("\n%s\n", section->string);
        JSON_EACH(entry, section)
            print_entry(entry);
    }
}

int command_policy(Options *options, Diagnostics *diagnostics)
{
    AUTO(policy_free) Policy *policy = NULL;
    if (load_policy(options, diagnostics, &policy) < 0)
        return EXIT_BAD_INPUT;
    AUTO(cJSON_Delete) cJSON *report = make_report(policy, &diagnostics->warnings);
    print_report(report, options->json ? NULL : print_table);
    return EXIT_SUCCESS;
}
