/* Property tests of the merged policy, on random settings from fixed seeds. */
#include "fixture.h"

POLICY_SUITE(properties);

#define ROUNDS 300
#define ENTRIES 5
#define PICK(choices) ((choices)[(size_t)rand_r(&seed) % COUNT(choices)])

static unsigned seed;
static const char *const PATTERNS[] = {"~",      "~/a",       "~/a/b", "~/a/*",  "~/**/b", "~/*/b", "~/a/b*",
                                       "~/.ssh", "~/.ssh/id", "./a",   "./**/b", "./..",   "/"};
static const char *const PATHS[] = {"~/a",       "~/a/b", "~/a/bc", "~/a/c/b", "~/c/b",    "~/c",
                                    "~/.ssh/id", "a",     "a/b",    "c",       ".mcp.json"};
static const char *const HOSTS[] = {"a.com", "*.a.com", "b.a.com", "b.com", "b.com:443", "*", "127.0.0.1"};
static const char *const DESTINATIONS[] = {"a.com:443", "b.a.com:443", "c.a.com:80",  "b.com:443",
                                           "b.com:80",  "c.com:443",   "127.0.0.1:80"};
static const char *const NAMES[] = {"A", "B", "GH_TOKEN"};
static const char *const MASKS[] = {"'deny'", "'mask'", "'mask', 'injectIn': ['body']",
                                    "'mask', 'injectHosts': ['a.com']"};

/* Writes the entries that `initial_seed` determines, in reverse order if `reversed`. */
static void write_random_settings(Scope scope, unsigned initial_seed, bool reversed)
{
    static const char *const KEYS[] = {"'filesystem': {'denyRead'",
                                       "], 'allowRead'",
                                       "], 'denyWrite'",
                                       "], 'allowWrite'",
                                       "]}, 'network': {'deniedDomains'",
                                       "], 'allowedDomains'",
                                       "], 'tlsTerminate': {}}, 'credentials': {'envVars'"};
    AUTO(buffer_clear) Buffer text = {};
    seed = initial_seed;
    for (size_t key = 0; key < COUNT(KEYS); key++) {
        AUTO(strings_clear) Strings entries = {};
        if (key == 5)
            strings_append_owned(&entries, xstrdup("'a.com'"));
        for (int count = rand_r(&seed) % ENTRIES; count > 0; count--) {
            if (key < 6) {
                strings_append_owned(&entries, xasprintf("'%s'", key < 4 ? PICK(PATTERNS) : PICK(HOSTS)));
                continue;
            }
            const char *name = PICK(NAMES);
            strings_append_owned(&entries, xasprintf("{'name': '%s', 'mode': %s}", name, PICK(MASKS)));
        }
        buffer_format(&text, "%s: [", KEYS[key]);
        for (size_t i = 0; i < entries.len; i++)
            buffer_format(&text, "%s%s", i ? ", " : "", entries.items[reversed ? entries.len - 1 - i : i]);
    }
    buffer_add_text(&text, "]}");
    given(scope, text.data);
}

/* A higher value is more permissive. */
typedef struct {
    unsigned paths[COUNT(PATHS)], injections[COUNT(NAMES)][COUNT(DESTINATIONS)], hosts[COUNT(DESTINATIONS)];
} Verdicts;

static Verdicts collect_verdicts(void)
{
    const Policy *policy = loaded();
    Verdicts found = {};
    for (size_t i = 0; i < COUNT(PATHS); i++)
        found.paths[i] = get_access(policy, PATHS[i]);
    for (size_t i = 0; i < COUNT(DESTINATIONS); i++) {
        Host host = parse_host(DESTINATIONS[i]);
        NetworkVerdict verdict = network_check_host(&policy->network, &host);
        found.hosts[i] = verdict.allowed ? 2 : !verdict.rule;
        for (size_t name = 0; name < COUNT(NAMES); name++) {
            const Credential *rule =
                credentials_find_variable(&policy->credentials, bytes_from_string(NAMES[name]));
            bool is_injected =
                rule && rule->masked && injection_reaches(&rule->injection, &policy->network, &host);
            found.injections[name][i] = rule ? 0 : UINT32_MAX;
            if (is_injected)
                found.injections[name][i] = 1 + rule->injection.anywhere_in;
        }
    }
    return found;
}

Test(properties, a_repository_never_widens_where_a_secret_goes_or_reopens_a_deny)
{
    for (unsigned round = 0; round < ROUNDS; round++) {
        write_random_settings(round % 2 ? SCOPE_USER : SCOPE_MANAGED, round, false);
        given(SCOPE_PROJECT, "");
        given(SCOPE_LOCAL, "");
        Verdicts before = collect_verdicts();
        write_random_settings(SCOPE_PROJECT, round + ROUNDS, false);
        write_random_settings(SCOPE_LOCAL, round + 2 * ROUNDS, false);
        Verdicts after = collect_verdicts();
        for (size_t i = 0; i < COUNT(PATHS); i++)
            cr_assert_leq(after.paths[i], before.paths[i], "round %u: %s", round, PATHS[i]);
        for (size_t i = 0; i < COUNT(DESTINATIONS); i++) {
            cr_assert(before.hosts[i] || !after.hosts[i], "round %u: %s", round, DESTINATIONS[i]);
            for (size_t name = 0; name < COUNT(NAMES); name++)
                cr_assert_leq(after.injections[name][i], before.injections[name][i], "round %u: %s", round,
                              NAMES[name]);
        }
    }
}

Test(properties, the_order_of_rules_changes_no_verdict)
{
    for (unsigned round = 0; round < ROUNDS; round++) {
        Verdicts found[2];
        for (int reversed = 0; reversed < 2; reversed++) {
            for (Scope scope = SCOPE_MANAGED; scope <= SCOPE_USER; scope += 1 + round % 3)
                write_random_settings(scope, round * 8 + scope, reversed);
            found[reversed] = collect_verdicts();
        }
        cr_assert_arr_eq(&found[0], &found[1], sizeof(Verdicts), "round %u", round);
        for (Scope scope = SCOPE_MANAGED; scope <= SCOPE_USER; scope++)
            given(scope, "");
    }
}
