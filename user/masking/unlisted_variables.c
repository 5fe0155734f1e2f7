#include "masking/unlisted_variables.h"

#include "policy/settings/preset.h"
#include "proxy/transport/upstream_proxy.h"
#include "secrets/detector.h"
#include "secrets/encoded_copies.h"
#include "secrets/field_scan.h"

/* A workload's variables are its configuration, so only its rules apply to them. */
static bool is_detector_enforced(const Policy *policy, Bytes name)
{
    return policy->standard_preset && !policy->directories.workload &&
           !credentials_allow_variable(&policy->credentials, name);
}

static const Secret *find_copy(const Masks *masks, Bytes text)
{
    AUTO(buffer_clear) Buffer unused = {.sensitive = true};
    return store_redact_encoded(masks->store, text, SHORTEST_COPY_IN_VARIABLE, &unused);
}

/* Finds the secrets in `value`, except those that become the sentinel of a mask. */
static void find_secrets(const Masks *masks, Bytes name, Bytes value, SecretSpans *into)
{
    if (credentials_list_harmless_variable(&masks->policy->credentials, name) ||
        upstream_proxy_is_named_by(name))
        return;
    AUTO(vec_free) SecretSpans spans = {};
    field_scan_variable(name, value, &spans);
    VEC_EACH(span, &spans) {
        const Secret *copied = find_copy(masks, span->text);
        if (!copied || !secret_sentinel(copied))
            VEC_PUSH(into, *span);
    }
}

static int store_variable(Masks *masks, Bytes name, Bytes value)
{
    AUTO(vec_free) SecretSpans spans = {};
    find_secrets(masks, name, value, &spans);
    VEC_EACH(span, &spans) {
        /* A password such as "postgres" is also the value of harmless variables. */
        if (!detector_looks_generated(span->text) || find_copy(masks, span->text))
            continue;
        Credential *owner = *VEC_PUSH(&masks->detected_rules, NEW(Credential));
        *owner = (Credential){.name = bytes_copy(name), .source = PRESET_SOURCE};
        TRY(store_add_denied(masks->store, span->text, owner));
    }
    return 0;
}

int unlisted_variables_store(Masks *masks, Diagnostics *diagnostics)
{
    for (char **entry = masks->environment ? masks->environment : environ; *entry; entry++) {
        Bytes value = bytes_from_string(*entry), name = bytes_split_next(&value, '=');
        if (is_detector_enforced(masks->policy, name) &&
            !credentials_find_variable(&masks->policy->credentials, name))
            TRY_OR(diagnostics, store_variable(masks, name, value), "cannot lock memory (raise ulimit -l)");
    }
    return 0;
}

static void remove_spans(Bytes value, const SecretSpans *spans, Buffer *out)
{
    const char *copied = value.data;
    VEC_EACH(span, spans) {
        if (span->removal.data > copied)
            buffer_add(out, (Bytes){copied, (size_t)(span->removal.data - copied)});
        copied = span->removal.data + span->removal.len;
    }
    buffer_add(out, bytes_skip(value, (size_t)(copied - value.data)));
}

VariableOutcome unlisted_variable_filter(const Masks *masks, Bytes name, Bytes value, Buffer *out)
{
    VariableOutcome outcome = {.is_enforced = is_detector_enforced(masks->policy, name)};
    AUTO(vec_free) SecretSpans spans = {};
    AUTO(buffer_clear) Buffer remainder = {.sensitive = true};
    find_secrets(masks, name, value, &spans);
    remove_spans(value, &spans, &remainder);
    /* git refuses to run if a value that GIT_CONFIG_COUNT announces is unset. */
    bool must_be_set = bytes_has_prefix(name, bytes_from_string("GIT_CONFIG_VALUE_"));
    if (spans.len > 0)
        outcome.detection = remainder.len > 0 || must_be_set ? DETECTED_PART : DETECTED_WHOLE;
    outcome.copied = store_redact_encoded(
        masks->store, outcome.is_enforced ? buffer_bytes(&remainder) : value, SHORTEST_COPY_IN_VARIABLE, out);
    outcome.is_unset = (outcome.is_enforced && outcome.detection == DETECTED_WHOLE) ||
                       (outcome.copied && !secret_sentinel(outcome.copied));
    return outcome;
}
