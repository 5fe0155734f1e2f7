#include "guard/rule_codec.h"

#include "bpf/include/layout.h"

#define TOO_MANY_RULES "the daemon takes 20,000 path rules at most from a user who is not root"

static constexpr size_t MAX_RULES = 20000;
static constexpr size_t MAX_NODES = 5 * MAX_RULES;
static constexpr size_t FLAGS_SIZE = 2;
static constexpr size_t RULE_HEADER_SIZE = 6;
static constexpr unsigned PERMITTED_FLAGS =
    SESSION_AUDIT | SESSION_ALL_SOCKETS | SESSION_NO_NETWORK | SESSION_NO_WRITES | SESSION_SANDBOXED;

int rule_codec_write(const GuardRules *rules, Diagnostics *diagnostics, Buffer *into)
{
    if (rules->paths.rules.len > MAX_RULES)
        return diagnostics_set_error(diagnostics, -E2BIG, TOO_MANY_RULES);
    buffer_add_number(into, rules->flags, FLAGS_SIZE);
    VEC_EACH(rule, &rules->paths.rules) {
        buffer_add_number(into, rule->effect, 1);
        buffer_add_number(into, rule->source.scope, 1);
        buffer_add_number(into, rule->source.line, 4);
        const char *texts[] = {rule->pattern, rule->via ? rule->via : "", rule->source.file};
        ARRAY_EACH(text, texts)
            buffer_add(into, (Bytes){*text, strlen(*text) + 1});
    }
    return 0;
}

static const char *read_string(Bytes *rest)
{
    return memchr(rest->data, '\0', size_min(rest->len, 8 * KIB)) ? bytes_split_next(rest, '\0').data
                                                                  : nullptr;
}

static bool read_rule(Bytes *rest, PathRule *ret)
{
    if (rest->len < RULE_HEADER_SIZE || (uint8_t)rest->data[0] >= PATH_REMOVED_RULE ||
        (uint8_t)rest->data[1] > SCOPE_BUILT_IN)
        return false;
    *ret = (PathRule){.effect = (PathEffect)rest->data[0],
                      .source.scope = (Scope)rest->data[1],
                      .source.line = (unsigned)bytes_read_be((Bytes){rest->data + 2, 4})};
    *rest = bytes_skip(*rest, RULE_HEADER_SIZE);
    ret->pattern = read_string(rest);
    const char *via = read_string(rest);
    ret->via = via && *via ? via : nullptr;
    ret->source.file = read_string(rest);
    return ret->source.file && ret->pattern && *ret->pattern == '/';
}

int rule_codec_read(Bytes text, Diagnostics *diagnostics, GuardRules *ret)
{
    rule_tree_init(&ret->paths);
    ret->flags = (uint16_t)(text.len < FLAGS_SIZE ? ~0U : bytes_read_be(bytes_truncate(text, FLAGS_SIZE)));
    if (ret->flags & ~PERMITTED_FLAGS)
        return diagnostics_set_error(diagnostics, -EINVAL, "the daemon cannot read these rules");
    size_t rule_count = 0;
    for (Bytes rest = bytes_skip(text, FLAGS_SIZE); rest.len > 0;) {
        PathRule rule;
        if (++rule_count > MAX_RULES || ret->paths.nodes.len > MAX_NODES)
            return diagnostics_set_error(diagnostics, -E2BIG, TOO_MANY_RULES);
        if (!read_rule(&rest, &rule))
            return diagnostics_set_error(diagnostics, -EINVAL, "the daemon cannot read these rules");
        TRY(rule_tree_add(&ret->paths, rule, diagnostics));
    }
    return 0;
}
