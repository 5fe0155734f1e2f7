#include "analysis/settings_proposal.h"
#include "cli/commands.h"
#include "os/account.h"
#include "policy/load.h"

/* Managed settings can forbid what the proposal needs, and then no session would start. */
static int check_proposal(Options *options, const cJSON *proposal, Diagnostics *diagnostics)
{
    AUTO(diagnostics_clear) Diagnostics load_diagnostics = {};
    AUTO(policy_free) Policy *policy = NULL;
    AUTO(free) char *text = json_format(proposal);
    strings_append_owned(&options->policy.profile_texts, xasprintf("these settings\n%s", text));
    int r = policy_load(&options->policy, &load_diagnostics, &policy);
    if (r < 0)
        diagnostics_set_error(diagnostics, r, "nothing was written: %s", load_diagnostics.error);
    return r;
}

int command_init(Options *options, Diagnostics *diagnostics)
{
    AUTO(policy_free) Policy *policy = NULL;
    AUTO(inventory_clear) Inventory inventory = {};
    AUTO(cJSON_Delete) cJSON *proposal = check_alloc(cJSON_CreateObject());
    /* So that the user owns the files that root writes for them. */
    if (set_effective_user(TAKE(options->policy.user), diagnostics, &(Account){}) < 0 ||
        load_policy(options, diagnostics, &policy) < 0 || inventory_scan(policy, diagnostics, &inventory) < 0)
        return EXIT_BAD_INPUT;
    diagnostics_clear(diagnostics); /* `doctor` reports those warnings */
    proposal_protect(policy, &inventory, proposal, diagnostics);
    print_report(proposal, NULL);
    if (options->save && (check_proposal(options, proposal, diagnostics) < 0 ||
                          proposal_save(&policy->directories, proposal, diagnostics) < 0))
        return EXIT_FAILURE;
    return EXIT_SUCCESS;
}
