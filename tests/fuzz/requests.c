/* What root takes from others: a user's rules, a sandbox's messages, and an engine's bundle. */
#include <sys/mman.h>

#include "fuzz.h"
#include "guard/rule_codec.h"
#include "loader/policy_compiler.h"
#include "os/file.h"
#include "runtime/bundle.h"
#include "supervisor/control.h"

static void take_rules(Bytes input)
{
    static struct global_state shared;
    AUTO(diagnostics_clear) Diagnostics said = {};
    AUTO(labels_clear) Labels labels = {};
    GuardRules rules;
    if (rule_codec_read(input, &said, &rules) >= 0) {
        AUTO(compiled_clear) Compiled compiled;
        compile_tree(&rules.paths, rules.flags, &labels, &shared, &compiled);
        assert(!(rules.flags & (SESSION_SILENT | SESSION_FILE_OVERRIDES)));
        cJSON_Delete(labels_to_json(&labels));
    }
    rule_tree_clear(&rules.paths);
}

/* A type and a scope, and then the text of the descriptor; each message ends with a NUL. */
static void take_messages(Bytes input)
{
    static Supervisor supervisor; /* the shared proxy borrows its settings */
    if (!supervisor.proxy)
        supervisor = (Supervisor){.masks.policy = policy_with(SCOPE_FLAG, bytes_from_string("")),
                                  .proxy = shared_proxy(),
                                  .events = &WRITTEN_EVENTS};
    while (input.len > 0) {
        ReceivedMessage message = {
            .body = {.type = (int)(take_choice(&input) % MESSAGE_READY), .text = "/input"}};
        message.body.number = (int)(take_choice(&input) % SCOPE_PRESET);
        AUTO(close) int fd = message.fd = memfd_create("text", MFD_CLOEXEC);
        fd_write_all(fd, bytes_split_next(&input, '\0'));
        lseek(fd, 0, SEEK_SET);
        supervisor_handle_message(&supervisor, &message, -1);
    }
    settings_update_free(TAKE(supervisor.pending));
}

void fuzz_control(Bytes input)
{
    if (take_choice(&input) % 2)
        take_messages(input);
    else
        take_rules(input);
}

/* What goes on to the real runtime is JSON again. */
void fuzz_bundle(Bytes input)
{
    AUTO(diagnostics_clear) Diagnostics said = {};
    AUTO(json_clear) JsonDocument config = {};
    AUTO(json_clear) JsonDocument again = {};
    AUTO(vec_free) StringRefList variables = {};
    BundlePod pod = {};
    if (bundle_parse("input", input, &said, &config) < 0)
        return;
    cJSON *process = (cJSON *)json_get(config.root, "process");
    bundle_find_pod(config.root, &said, &pod);
    free(pod.cgroup);
    if (bundle_relocate(config.root, "/bundle", &said) < 0 ||
        bundle_get_strings(process, "env", &said, &variables) < 0)
        return;
    bundle_put(process, "env", &(Strings){});
    bundle_add_mount(config.root, "/from", "/to");
    AUTO(free) char *text = check_alloc(cJSON_PrintUnformatted(config.root));
    assert(bundle_parse("output", bytes_from_string(text), &said, &again) >= 0);
}
