#include "analysis/host_check.h"
#include "analysis/inventory.h"
#include "base/text.h"
#include "cli/commands.h"

static void add_finding(cJSON *report, const char *problem, const char *remedy)
{
    cJSON *finding = json_append_object(report, "findings");
    json_add_text(finding, "problem", problem);
    json_add_text(finding, "cure", remedy);
}

static void add_warning(cJSON *report, const Diagnostics *diagnostics, size_t index)
{
    AUTO(free) char *problem = xstrdup(diagnostics->warnings.items[index]);
    const char *text = "change or remove that entry";
    VEC_EACH(remedy, &diagnostics->remedies) {
        if (remedy->note_index == index) {
            problem[remedy->problem_length] = '\0';
            text = remedy->text;
        }
    }
    add_finding(report, problem, text);
}

static void add_item(cJSON *report, const InventoryItem *item)
{
    static const char *const STATES[] = {
        [STATE_EXPOSED] = "exposed", [STATE_MASKED] = "masked", [STATE_DENIED] = "denied"};
    cJSON *entry = json_append_object(report, "credentials");
    AUTO(free) char *source = item->source.file ? source_text(item->source) : NULL;
    json_add_text(entry, "kind", item->is_file ? "file" : "variable");
    json_add_text(entry, "name", item->name);
    json_add_text(entry, "status", STATES[item->state]);
    json_add_text(entry, "source", source);
    json_add_text(entry, "setIn", item->found_in);
    if (item->state != STATE_EXPOSED)
        return;
    AUTO(free)
    char *problem = xasprintf("%s is exposed%s%s", item->name, item->found_in ? " in " : "",
                              item->found_in ? item->found_in : "");
    add_finding(report, problem,
                item->is_file ? "run `credguard init --write`, or list it in credentials.files"
                              : "run `credguard init --write`, or list it in credentials.envVars");
}

static void add_scopes(cJSON *report, const Policy *policy)
{
    for (Scope scope = SCOPE_MANAGED; scope <= SCOPE_PROFILE; scope++) {
        cJSON *entry = json_append_object(report, "scopes"), *files = json_ensure(entry, "files", true);
        json_add_text(entry, "scope", scope_name(scope));
        VEC_EACH(file, &policy->files)
            json_add_text(files, NULL, file->scope == scope ? file->file : NULL);
    }
    VEC_EACH(key, &policy->unused_keys)
        json_add_text(json_ensure(report, "unused", true), NULL, *key);
}

static void add_kernel(cJSON *report)
{
    const HostProblem *namespaces = host_check_namespaces();
    AUTO(diagnostics_clear) Diagnostics guard = {};
    cJSON *kernel = json_ensure(report, "kernel", false);
    json_set(kernel, "namespaces", cJSON_CreateBool(!namespaces));
    json_set(kernel, "bpf", cJSON_CreateBool(host_check_guard(&guard) >= 0));
    json_add_text(kernel, "whyNoBpf", guard.error);
    if (namespaces)
        add_finding(report, namespaces->problem, namespaces->remedy);
}

static void print_credential(const cJSON *entry)
{
    const char *status = json_text(entry, "status"), *source = json_text(entry, "source");
    printf("  %s%-8s%s", get_colour_code(streq(status, "exposed") ? COLOUR_RED : COLOUR_GREEN), status,
           get_colour_code(COLOUR_NONE));
    print_line(stdout, " %-*s%s%s", source ? 44 : 0, json_text(entry, "name"), source ? " " : "",
               source ? source : "");
}

static void print_table(const cJSON *report)
{
    puts(json_get(report, "credentials")->child ? "Credentials, under `credguard run`"
                                                : "No credentials were found.");
    JSON_EACH(entry, json_get(report, "credentials"))
        print_credential(entry);
    if (cJSON_IsTrue(json_get(report, "partial")))
        puts("  The project is so large that only its upper directories were looked through.");
    puts("\nSettings");
    JSON_EACH(entry, json_get(report, "scopes")) {
        if (!json_get(entry, "files")->child)
            printf("  %-8s none\n", json_text(entry, "scope"));
        JSON_EACH(file, json_get(entry, "files"))
            print_line(stdout, "  %-8s %s", json_text(entry, "scope"), file->valuestring);
    }
    JSON_EACH(entry, json_get(report, "unused"))
        print_line(stdout, "  %-8s %s", "unused", entry->valuestring);
    const char *reason = json_text(report, "kernel.whyNoBpf");
    printf("\nThis kernel\n  namespaces, for run: %s\n",
           cJSON_IsTrue(json_get(report, "kernel.namespaces")) ? "yes" : "no");
    print_line(stdout, "  the kernel guard, for attach and --audit: %s%s", reason ? "no; " : "yes",
               reason ? reason : "");
    puts(json_get(report, "findings")->child ? "\nFindings" : "\nNo findings.");
    JSON_EACH(entry, json_get(report, "findings")) {
        print_line(stdout, "  %s", json_text(entry, "problem"));
        if (!entry->next || !streq(json_text(entry, "cure"), json_text(entry->next, "cure")))
            print_line(stdout, "    cure: %s", json_text(entry, "cure"));
    }
}

int command_doctor(Options *options, Diagnostics *diagnostics)
{
    AUTO(policy_free) Policy *policy = NULL;
    AUTO(inventory_clear) Inventory inventory = {};
    AUTO(cJSON_Delete)
    cJSON *report =
        check_alloc(cJSON_Parse("{\"credentials\": [], \"scopes\": [], \"unused\": [], \"findings\": []}"));
    if (load_policy(options, diagnostics, &policy) < 0 || inventory_scan(policy, diagnostics, &inventory) < 0)
        return EXIT_BAD_INPUT;
    for (Exposure state = STATE_EXPOSED; state <= STATE_DENIED; state++)
        VEC_EACH(item, &inventory.items)
            if (item->state == state)
                add_item(report, item);
    json_set(report, "partial", cJSON_CreateBool(inventory.is_partial));
    add_scopes(report, policy);
    for (size_t i = 0; i < diagnostics->warnings.len; i++)
        add_warning(report, diagnostics, i);
    diagnostics_clear(diagnostics);
    add_kernel(report);
    print_report(report, options->json ? NULL : print_table);
    return json_get(report, "findings")->child ? EXIT_FINDINGS : EXIT_SUCCESS;
}
