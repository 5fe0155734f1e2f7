#include "fuzz.h"

#include <signal.h>

#include "policy/paths/merge.h"
#include "proxy/proxy.h"
#include "secrets/signing.h"

const char TRUSTED_SETTINGS[] =
    "{\"sandbox\": {\"network\": {\"tlsTerminate\": {}, \"allowedDomains\": [\"127.0.0.1\", \"*.a.com\"],"
    "\"deniedDomains\": [\"no.a.com\"]}, \"filesystem\": {\"denyRead\": [\"/etc/secret\"]},"
    "\"credentials\": {\"allowPlaintextInject\": true, \"files\": [{\"path\": \"/key\", \"mode\": \"deny\"}],"
    "\"envVars\": [{\"name\": \"TOKEN\", \"mode\": \"mask\"}, {\"name\": \"GONE\", \"mode\": \"deny\"}]}}}";

Policy *policy_with(Scope scope, Bytes text)
{
    AUTO(policy_free) Policy *policy = NEW(Policy);
    AUTO(settings_clear) Settings settings = {};
    AUTO(diagnostics_clear) Diagnostics diagnostics = {};
    BaseDirectories *directories = &policy->directories;
    rule_tree_init(&policy->paths);
    directories->project = xstrdup("/nowhere/home/project");
    directories->claude_directory = xstrdup("/nowhere/home/.claude");
    directories->home = strings_append_owned(&directories->homes, xstrdup("/nowhere/home"));
    if (settings_add_text(&settings, scope, "/input", text, &diagnostics) >= 0 &&
        settings_add_text(&settings, SCOPE_USER, "/user", bytes_from_string(TRUSTED_SETTINGS),
                          &diagnostics) >= 0 &&
        filesystem_merge(&settings, directories, &policy->paths, &diagnostics) >= 0 &&
        network_merge(&settings, directories, &policy->network, &diagnostics) >= 0 &&
        credentials_merge(&settings, directories, &policy->network, &policy->credentials, &diagnostics) >= 0)
        return TAKE(policy);
    assert(diagnostics.error);
    return NULL;
}

static void write_event(void *, const Event *event)
{
    AUTO(buffer_clear) Buffer line = {};
    event_write(event, &line);
    AUTO(cJSON_Delete) cJSON *parsed = cJSON_Parse(line.data);
    assert(parsed && strchr(line.data, '\n') == line.data + line.len - 1);
}

const EventSink WRITTEN_EVENTS = {.report = write_event, .wants_all = true};

Proxy *shared_proxy(void)
{
    static Proxy *proxy;
    static UpstreamProxies none;
    if (proxy)
        return proxy;
    Policy *policy = policy_with(SCOPE_FLAG, bytes_from_string(""));
    const Credential *rule = credentials_find_variable(&policy->credentials, bytes_from_string("TOKEN"));
    SecretStore *store = store_new();
    Secret *secret;
    store_mask(store, bytes_from_string(SECRET), SENTINEL, rule, &secret);
    store_mask(store, bytes_from_string(AWS_SECRET), AWS_SENTINEL, rule, &secret);
    store_make_signer(store, secret, bytes_from_string("AKID"));
    return proxy = proxy_new(uv_default_loop(),
                             (ProxyPolicy){.network = &policy->network, .credentials = &policy->credentials},
                             store, &none, &WRITTEN_EVENTS);
}

unsigned take_choice(Bytes *input)
{
    unsigned choice = input->len > 0 ? (uint8_t)input->data[0] : 0;
    *input = bytes_skip(*input, size_min(input->len, 1));
    return choice;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size); /* NOLINT(misc-use-internal-linkage) */

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct {
        const char *name;
        void (*take)(Bytes input);
    } TARGETS[] = {
        {"settings", fuzz_settings}, {"globs", fuzz_globs},     {"domains", fuzz_domains},
        {"hello", fuzz_hello},       {"dns", fuzz_dns},         {"scrubber", fuzz_scrubber},
        {"sigv4", fuzz_sigv4},       {"jwt", fuzz_jwt},         {"http1", fuzz_http1},
        {"http2", fuzz_http2},       {"control", fuzz_control}, {"bundle", fuzz_bundle},
        {"range", fuzz_range},       {"codec", fuzz_codec},     {"issuers", fuzz_issuers},
        {"formats", fuzz_formats},   {"staging", fuzz_staging},
    };
    static void (*run_target)(Bytes input);
    if (!run_target) {
        const char *name = getenv("FUZZ_TARGET");
        (void)signal(SIGPIPE, SIG_IGN);
        ARRAY_EACH(target, TARGETS)
            run_target = name && streq(target->name, name) ? target->take : run_target;
    }
    assert(run_target);
    /* As from a Buffer, a NUL follows. */
    AUTO(free) char *copy = check_alloc(calloc(size + 1, 1));
    memcpy(copy, data, size);
    run_target((Bytes){copy, size});
    return 0;
}
