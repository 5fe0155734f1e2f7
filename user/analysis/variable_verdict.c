#include "analysis/variable_verdict.h"

#include "masking/unlisted_variables.h"
#include "policy/settings/preset.h"

bool get_unlisted_variable_verdict(const Masks *masks, const char *name, Bytes value, Verdict *ret)
{
    AUTO(buffer_clear) Buffer unused = {.sensitive = true};
    VariableOutcome outcome = unlisted_variable_filter(masks, bytes_from_string(name), value, &unused);
    const Credential *owner = outcome.copied ? secret_owner(outcome.copied) : nullptr;
    bool is_detected = outcome.detection != DETECTED_NOTHING;
    if (is_detected && outcome.is_enforced)
        *ret = (Verdict){.state = STATE_DENIED,
                         .rule = outcome.is_unset ? "it looks like a secret" : "the secret in it is removed",
                         .source = PRESET_SOURCE};
    else if (owner && outcome.is_unset)
        *ret = (Verdict){.state = STATE_DENIED, .rule = owner->name, .source = owner->source};
    else if (owner && !is_detected)
        *ret = (Verdict){.state = STATE_MASKED, .rule = owner->name, .source = owner->source, .mask = owner};
    else
        *ret = (Verdict){.state = STATE_EXPOSED, .rule = "not in credentials.envVars"};
    return owner || is_detected;
}
