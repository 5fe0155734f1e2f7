#include "sandbox/broker_rules.h"

#include "base/path.h"
#include "base/text.h"
#include "ipc/sandbox_protocol.h"
#include "os/file.h"
#include "policy/config_discovery.h"
#include "policy/paths/siblings.h"
#include "staging/store.h"

static constexpr size_t MAX_COMPARED_BYTES = 8 * MIB;

static int report_refusal(const BrokerRules *rules, bool is_write, const char *path, const char *reason,
                          SourceLocation source)
{
    AUTO(free) char *location = source_text(source);
    AUTO(free) char *printable_location = text_printable(location);
    AUTO(free) char *printable_reason = text_printable(reason);
    AUTO(free) char *text = xasprintf("%s\n%s\n%s", printable_reason, printable_location, path);
    message_send(rules->control, (Message){.type = SANDBOX_FILE_DENIED, .number = is_write, .text = text},
                 -1);
    return -EACCES;
}

static int report_rule(const BrokerRules *rules, bool is_write, const char *path, const PathRule *rule)
{
    if (!rule)
        return report_refusal(rules, is_write, path, "too many wildcards match it at once", SOURCE_BUILT_IN);
    return report_refusal(rules, is_write, path, rule->pattern, rule->source);
}

int broker_rules_refuse(const BrokerRules *rules, const char *path, const char *reason)
{
    return report_refusal(rules, /* is_write= */ true, path, reason, SOURCE_BUILT_IN);
}

bool broker_rules_grant_write(const BrokerRules *rules, const char *path)
{
    PathMatch match;
    rule_tree_match(rules->paths, path, &match);
    return path_is_granted(&match);
}

StagedName broker_rules_find_staged(const BrokerRules *rules, const char *path, bool is_directory)
{
    for (StagedName name = {};;) {
        name = staged_names_find(&rules->staged_names, path, is_directory, name.length);
        if (name.length == 0 || !name.is_from_table)
            return name;
        AUTO(free) char *parent = bytes_copy((Bytes){path, name.length});
        *strrchr(parent, '/') = '\0';
        if (broker_rules_grant_write(rules, parent))
            return name;
    }
}

const FileOverride *broker_rules_find_override(const BrokerRules *rules, const char *path)
{
    VEC_EACH(override, rules->overrides)
        if (!override->is_overridden && strcasecmp(override->path, path) == 0)
            return override;
    return nullptr;
}

SecretKind broker_rules_find_secret(const BrokerRules *rules, const char *path)
{
    AUTO(strings_clear) Strings originals = {};
    SecretKind kind = SECRET_NONE;
    siblings_list_originals(path, &originals);
    VEC_EACH(override, rules->overrides) {
        if (!override->hides_secret || override->is_overridden)
            continue;
        if (strcasecmp(path, override->path) == 0)
            return broker_rules_grant_write(rules, path) ? SECRET_FILE : SECRET_NONE;
        if (kind == SECRET_NONE && path_strip_prefix(override->path, path))
            kind = SECRET_BELOW;
        VEC_EACH(original, &originals)
            if (strcasecmp(*original, override->path) == 0)
                kind = SECRET_SIBLING;
    }
    return kind != SECRET_NONE && broker_rules_grant_write(rules, path) ? kind : SECRET_NONE;
}

/* Returns the classes of deny at `path` that are left to the broker. */
static unsigned find_denies(const BrokerRules *rules, const char *path, PathMatch *ret)
{
    rule_tree_match(rules->paths, path, ret);
    unsigned denies = match_denies(&ret->state);
    for (unsigned kind = 0; denies >> kind; kind++) {
        const PathRule *rule = rule_tree_find_deny(rules->paths, &ret->state, 1U << kind);
        bool is_mounted = rule && !path_is_granted(ret) && !path_rule_denies_at_any_depth(rule);
        if (is_mounted || (rule && rule->masks && broker_rules_find_override(rules, path)))
            denies &= ~(1U << kind);
    }
    return denies;
}

bool broker_rules_allow_read(const BrokerRules *rules, const char *path)
{
    PathMatch match;
    return !(find_denies(rules, path, &match) & DENIES_READ);
}

/* Whether each of `denies` is a denyRead with a wildcard. Those also match test data and installed packages.
 */
static bool are_wildcard_read_denies(const BrokerRules *rules, const PathMatch *match, unsigned denies)
{
    for (unsigned kind = 0; denies >> kind; kind++) {
        const PathRule *rule = rule_tree_find_deny(rules->paths, &match->state, denies & 1U << kind);
        if (denies & 1U << kind &&
            (!rule || rule->effect != PATH_DENY_READ || !glob_has_wildcard(bytes_from_string(rule->pattern))))
            return false;
    }
    return true;
}

/* Any program can take that name, so this decides only what would be harmless for every caller. */
static bool is_caller_git(const Caller *caller)
{
    char name[sizeof("git\n")] = "";
    AUTO(close) int fd = caller_open_proc(caller, "comm", O_RDONLY);
    return read(fd, name, sizeof(name) - 1) > 0 && streq(name, "git\n");
}

/* `git show` reveals such a file anyway, and `git restore` brings it back. */
static bool is_committed(const BrokerRules *rules, const Target *target)
{
    AUTO(buffer_clear) Buffer content = {.sensitive = true};
    AUTO(close) int file = target_open_file(target);
    return target_is(target, S_IFREG) && file_read_from_fd(file, MAX_COMPARED_BYTES, &content) >= 0 &&
           content.len > 0 && config_file_is_committed(rules->policy, target->path, buffer_bytes(&content));
}

/* `credguard review` writes such a file, with the host's secrets, and renames it into place. */
static int check_review_temporary(const BrokerRules *rules, const Target *target)
{
    if (!target->path || !strcasestr(target->path, STAGING_TEMPORARY_INFIX))
        return 0;
    return broker_rules_refuse(rules, target->path, "it is a temporary file of credguard review");
}

/* A file system that ignores case has other spellings for a denied file. */
static int check_lower_case(const BrokerRules *rules, const Target *target)
{
    PathMatch match;
    struct stat status;
    AUTO(free) char *folded = text_copy_lower_case(target->path);
    const char *project = rules->policy->directories.project;
    if (path_strip_prefix(target->path, project))
        memcpy(folded, project, strlen(project)); /* NOLINT(bugprone-not-null-terminated-result) */
    unsigned denies = streq(folded, target->path) ? 0 : find_denies(rules, folded, &match) & DENIES_READ;
    if (!denies || lstat(folded, &status) < 0 || status.st_dev != target->status.st_dev ||
        status.st_ino != target->status.st_ino)
        return 0;
    return report_rule(rules, /* is_write= */ false, target->path,
                       rule_tree_find_deny(rules->paths, &match.state, denies));
}

int broker_rules_check_read(const BrokerRules *rules, const Caller *caller, const Target *target)
{
    PathMatch match;
    TRY(check_review_temporary(rules, target));
    if (!target->path || (target->error == 0 && target->status.st_dev == rules->copy_device))
        return 0;
    unsigned denies = find_denies(rules, target->path, &match) & DENIES_READ;
    if (denies && !(are_wildcard_read_denies(rules, &match, denies) &&
                    (target_is(target, S_IFDIR) ? path_is_in_packages(target->path)
                                                : is_caller_git(caller) && is_committed(rules, target))))
        return report_rule(rules, /* is_write= */ false, target->path,
                           rule_tree_find_deny(rules->paths, &match.state, denies));
    return denies ? 0 : check_lower_case(rules, target);
}

int broker_rules_check_followed_links(const BrokerRules *rules, const Target *target)
{
    VEC_EACH(path, &target->lookup.link_paths) {
        PathMatch match;
        rule_tree_match(rules->paths, *path, &match);
        const PathRule *rule = rule_tree_find_deny(rules->paths, &match.state, DENIES_READ);
        if (rule && path_rule_denies_at_any_depth(rule) && !path_link_is_passable(rules->paths, &match) &&
            !(target_is(target, S_IFDIR) && path_is_in_packages(*path)))
            return report_rule(rules, /* is_write= */ false, *path, rule);
    }
    return 0;
}

int broker_rules_check_write(const BrokerRules *rules, const Caller *caller, const Target *target,
                             WriteKind kind)
{
    PathMatch match;
    TRY(check_review_temporary(rules, target));
    unsigned denies = target->path ? find_denies(rules, target->path, &match) : 0;
    if (!denies || !path_is_granted(&match))
        return 0;
    if (kind != WRITE_CHANGE && are_wildcard_read_denies(rules, &match, denies) &&
        (path_is_in_packages(target->path) || (kind == WRITE_CREATE && is_caller_git(caller)) ||
         (kind == WRITE_REMOVE && is_committed(rules, target))))
        return 0;
    return report_rule(rules, /* is_write= */ true, target->path,
                       rule_tree_find_deny(rules->paths, &match.state, denies));
}

bool broker_rules_allow_link(const BrokerRules *rules, const char *path, const char *content)
{
    PathMatch match;
    rule_tree_match(rules->paths, path, &match);
    if (!path_is_granted(&match))
        return true;
    for (uint32_t i = 0; i < match.entered_count; i++) {
        const PathNode *node = &rules->paths->nodes.items[match.entered[i]];
        if (node->effects_below & (node->glob ? EFFECT(PATH_DENY_WRITE) : EFFECTS_DENY))
            return false;
    }
    /* Git outside would write through a link in its directory. It makes only this one, to test for support.
     */
    if (path_is_in_git_directory(path) && !streq(content, "testing"))
        return false;
    return !staged_names_continue(&rules->staged_names, path) &&
           broker_rules_find_staged(rules, path, /* is_directory= */ false).length == 0;
}

int broker_rules_check_link(const BrokerRules *rules, const char *path, const char *content)
{
    if (!path || broker_rules_allow_link(rules, path, content))
        return 0;
    return broker_rules_refuse(rules, path, "a symbolic link here would redirect a protected name");
}

static const PathRule *find_rule_against_move(const BrokerRules *rules, const char *from, const char *to)
{
    PathMatch from_match, to_match;
    rule_tree_match(rules->paths, from, &from_match);
    rule_tree_match(rules->paths, to, &to_match);
    if (!path_is_granted(&from_match) || !path_is_granted(&to_match))
        return nullptr;
    const PathRule *rule = rule_tree_find_unshared(rules->paths, &from_match, &to_match, EFFECTS_DENY);
    return rule ? rule
                : rule_tree_find_unshared(rules->paths, &to_match, &from_match, EFFECT(PATH_DENY_WRITE));
}

int broker_rules_check_move(const BrokerRules *rules, const char *from, const char *to)
{
    const PathRule *rule = find_rule_against_move(rules, from, to);
    return rule ? report_rule(rules, /* is_write= */ true, from, rule) : 0;
}

bool broker_rules_are_equivalent(const BrokerRules *rules, const char *first, const char *second)
{
    PathMatch first_match, second_match;
    rule_tree_match(rules->paths, first, &first_match);
    rule_tree_match(rules->paths, second, &second_match);
    if (!path_is_granted(&first_match) && !path_is_granted(&second_match))
        return true;
    return !rule_tree_find_unshared(rules->paths, &first_match, &second_match, EFFECTS_DENY) &&
           !rule_tree_find_unshared(rules->paths, &second_match, &first_match, EFFECTS_DENY) &&
           staged_names_are_equivalent(&rules->staged_names, first, second);
}
