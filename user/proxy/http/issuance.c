#include "proxy/http/issuance.h"

#include "policy/provider_hosts.h"
#include "policy/wildcard.h"
#include "proxy/http/operation.h"
#include "proxy/http/request_path.h"

#define HOW_TO_ALLOW "to allow it, add \"%s\" to " ALLOW_ISSUERS_KEY " in your user settings"

static void add_parameter_names(Bytes target, Buffer *names)
{
    bytes_split_next(&target, '?');
    buffer_add_byte(names, '&');
    while (target.len > 0) {
        for (Bytes fields = bytes_split_next(&target, '&'); fields.len > 0;) {
            Bytes field = bytes_split_next(&fields, ';');
            fold_field_name(bytes_split_next(&field, '='), names);
            buffer_add_byte(names, '&');
        }
    }
}

/* A POST counts too, since its body can hold a "_method" field. */
static bool may_override_method(const HttpHeaders *head, const char *parameter_names)
{
    if (bytes_equal_nocase(head_text(head, head->method), "POST") || strcasestr(parameter_names, "method&"))
        return true;
    VEC_EACH(field, &head->fields) {
        Bytes name = head_text(head, field->name);
        if (bytes_has_suffix_nocase(name, "Override") || bytes_has_suffix_nocase(name, "Method"))
            return true;
    }
    return false;
}

/* Appends the request in the form that Issuer.routes matches, once for each reading of its path. */
static void list_request_lines(const HttpHeaders *head, const Strings *paths, Strings *lines)
{
    Bytes target = head_text(head, head->target), method = head_text(head, head->method);
    AUTO(buffer_clear) Buffer names = {};
    add_parameter_names(target, &names);
    if (may_override_method(head, names.data))
        method = bytes_from_string("*");
    else if (bytes_equal_nocase(method, "HEAD"))
        method = bytes_from_string("GET");
    VEC_EACH(path, paths)
        strings_append_owned(lines, xasprintf("%.*s %s %s", (int)method.len, method.data, names.data, *path));
}

static bool may_match_any_path(const Strings *paths)
{
    VEC_EACH(path, paths)
        if (issuers_may_match_path(*path))
            return true;
    return false;
}

/* A line that takes too long to match counts as a match. */
static bool matches_any_line(const Regex *routes, const Strings *lines)
{
    VEC_EACH(line, lines)
        if (wildcard_match(routes, bytes_from_string(*line)) != 0)
            return true;
    return false;
}

/* Other providers' routes do not apply at AWS's endpoints, where a path can be the key of an S3 object. */
static bool applies_to_service(const Issuer *issuer, Bytes aws_endpoint, Bytes aws_signing_name)
{
    if (!issuer->aws_signing_name)
        return aws_endpoint.len == 0;
    if (aws_signing_name.len > 0 && bytes_equal_nocase(aws_signing_name, issuer->aws_signing_name))
        return true;
    return issuer->aws_hosts && aws_endpoint.len > 0 && wildcard_match(issuer->aws_hosts, aws_endpoint) != 0;
}

static char *format_refusal(const Issuer *issuer, const char *operation)
{
    return xasprintf("%s would give the session a real, %s credential; " HOW_TO_ALLOW, operation,
                     issuer->kind, issuer->name);
}

char *issuance_check_head(const Destination *destination, const HttpHeaders *head, Bytes aws_signing_name,
                          PendingIssuers *pending)
{
    const Strings *allowed = &destination->policy->network->allowed_issuers;
    Bytes aws_endpoint = get_provider_endpoint(&destination->host);
    AUTO(strings_clear) Strings paths = {};
    list_path_readings(head_text(head, head->target), &paths);
    if (aws_endpoint.len == 0 && aws_signing_name.len == 0 && !may_match_any_path(&paths))
        return nullptr;

    AUTO(strings_clear) Strings lines = {};
    list_request_lines(head, &paths, &lines);
    VEC_EACH(issuer, get_issuers()) {
        if (!applies_to_service(issuer, aws_endpoint, aws_signing_name))
            continue;
        if (issuer->routes && !matches_any_line(issuer->routes, &lines))
            continue;
        if (issuer_is_allowed(issuer, allowed) || !destination_receives_real_secret(destination))
            continue;
        if (!issuer->actions && !issuer->mutations)
            return format_refusal(issuer, "this endpoint");
        if (!is_body_searchable(head))
            return xasprintf("the body's Content-Encoding or charset hides whether it requests a "
                             "credential; " HOW_TO_ALLOW,
                             issuer->name);
        VEC_PUSH(pending, issuer);
    }
    return nullptr;
}

char *issuance_check_body(const PendingIssuers *pending, const HttpHeaders *head, Bytes body)
{
    VEC_EACH(entry, pending) {
        const Issuer *issuer = *entry;
        const char *operation = issuer->actions ? find_aws_action(head, body, issuer->actions)
                                                : find_graphql_mutation(head, body, issuer->mutations);
        if (operation)
            return format_refusal(issuer, operation);
    }
    return nullptr;
}
