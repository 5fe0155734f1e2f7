#include "masking/copies.h"

#include <dirent.h>
#include <fcntl.h>

#include "base/log.h"
#include "masking/file_redaction.h"
#include "os/file.h"
#include "policy/config_discovery.h"
#include "policy/paths/siblings.h"
#include "policy/settings/preset.h"
#include "policy/settings/settings.h"

/* Claude Code's ~/.claude.json grows with every project. */
static constexpr size_t MAX_FILE_BYTES = 64 * MIB;

/* `read_result` is that of reading `text`. */
static int redact_text(const Masks *masks, const ConfigFile *file, int read_result, Bytes text,
                       Diagnostics *diagnostics, Buffer *out)
{
    if (read_result == -EFBIG)
        diagnostics_set_error(diagnostics, read_result, "%s is over 64 MiB, too large to check for secrets",
                              file->path);
    else
        TRY(read_result);
    if (read_result < 0 || redact_content(masks, file, text, diagnostics, out) < 0) {
        buffer_truncate(out, 0);
        return COPY_DENIED;
    }
    return bytes_equal(text, buffer_bytes(out)) ? COPY_UNCHANGED : COPY_REDACTED;
}

int copies_read_file(const Masks *masks, const ConfigFile *file, Diagnostics *diagnostics, Buffer *out)
{
    AUTO(buffer_clear) Buffer text = {.sensitive = true};
    AUTO(close) int fd = config_file_open(file);
    TRY(fd);
    int r = fd_read_all(fd, MAX_FILE_BYTES, &text);
    r = redact_text(masks, file, r, buffer_bytes(&text), diagnostics, out);
    if (r <= COPY_UNCHANGED || !config_file_is_committed(masks->policy, file->real_path, buffer_bytes(&text)))
        return r;
    buffer_truncate(out, 0);
    buffer_add(out, buffer_bytes(&text));
    return COPY_UNCHANGED;
}

/* Returns whether a mask names the file. That takes the secrets that it was written for, and the copy must
 * not show the others. */
static bool trim_masked_file(const Masks *masks, const ConfigFile *file, Diagnostics *diagnostics,
                             FileOverrides *overrides)
{
    VEC_EACH(override, overrides) {
        if (!override->masks || !streq(override->masks, file->path))
            continue;
        AUTO(diagnostics_clear) Diagnostics syntax = {};
        AUTO(buffer_clear) Buffer text = EXCHANGE(override->content, (Buffer){.sensitive = true});
        text.sensitive = true;
        override->is_denied =
            redact_text(masks, file, 0, buffer_bytes(&text), &syntax, &override->content) == COPY_DENIED;
        if (override->is_denied)
            diagnostics_add_warning(diagnostics, "%s; the file is denied", syntax.error);
        return true;
    }
    return false;
}

static void add_copy(const Masks *masks, const ConfigFile *file, Diagnostics *diagnostics,
                     FileOverrides *into)
{
    AUTO(diagnostics_clear) Diagnostics syntax = {};
    AUTO(buffer_clear) Buffer content = {.sensitive = true};
    const char *path = file->real_path;
    if (!path)
        return;
    int state = file->exists ? copies_read_file(masks, file, &syntax, &content) : -ENOENT;
    /* An absent file gets an empty copy, which is shown from the moment that the host creates it. */
    if (state <= COPY_UNCHANGED && !((state == COPY_UNCHANGED || state == -ENOENT) &&
                                     config_file_is_always_copied(masks->policy, file, path)))
        return;
    if (state == COPY_DENIED)
        diagnostics_add_warning(diagnostics, "%s; the file is denied", syntax.error);
    VEC_EACH(override, into)
        if (streq(override->path, path))
            return;
    VEC_PUSH(into, (FileOverride){.path = xstrdup(path),
                                  .content = EXCHANGE(content, (Buffer){}),
                                  .hides_secret = state > COPY_UNCHANGED ||
                                                  (state == COPY_UNCHANGED && file->kind == CONFIG_STORE),
                                  .is_denied = state == COPY_DENIED});
}

int copies_make(const Masks *masks, Diagnostics *diagnostics, FileOverrides *into)
{
    VEC_EACH(file, &masks->policy->config_files.files)
        if (!trim_masked_file(masks, file, diagnostics, into) && file->kind != CONFIG_MASKED_ONLY &&
            !file->is_overridden)
            add_copy(masks, file, diagnostics, into);
    return check_resource_exhaustion(diagnostics);
}

void copies_answer(const Masks *masks, int channel, const ReceivedMessage *request, const EventSink *events)
{
    log_debug("redacting the changed file %s", request->body.text);
    AUTO(free) char *path = xstrdup(request->body.text);
    AUTO(diagnostics_clear) Diagnostics syntax = {};
    AUTO(buffer_clear) Buffer text = {.sensitive = true};
    AUTO(buffer_clear) Buffer content = {.sensitive = true};
    ConfigFile file = {.path = path,
                       .format = (FileFormat)(request->body.number % FORMAT_COUNT),
                       .kind = (ConfigKind)(request->body.number / FORMAT_COUNT)};
    int r = fd_read_all(request->fd, MAX_FILE_BYTES, &text);
    r = redact_text(masks, &file, r, buffer_bytes(&text), &syntax, &content);
    if (syntax.error)
        event_report(events, (Event){.action = "deny", .kind = "read", .target = path, .rule = syntax.error});
    Message reply = {.type = SANDBOX_COPY, .number = r < 0 ? COPY_DENIED : r, .text = path};
    (void)message_send_content(channel, reply, buffer_bytes(&content));
}

static bool holds_secret(const Policy *policy, const ConfigFile *file, const char *real_path)
{
    AUTO(buffer_clear) Buffer text = {.sensitive = true};
    const Masks masks = {.policy = policy};
    ScanOptions options = redact_get_scan_options(&masks, file);
    return file_read(real_path, MAX_FILE_BYTES, &text) >= 0 &&
           redact_finds_secret(&options, buffer_bytes(&text)) &&
           !config_file_is_committed(policy, real_path, buffer_bytes(&text));
}

static int add_copy_rules(const Policy *policy, PathRuleTree *paths, const ConfigFile *file,
                          Diagnostics *diagnostics)
{
    const char *path = file->kind == CONFIG_SETTINGS && !file->is_overridden ? file->real_path : nullptr;
    int type = path ? entry_type(AT_FDCWD, path) : DT_UNKNOWN;
    if (type != DT_REG && type != -ENOENT)
        return 0;
    PathRule rule = {.effect = PATH_CREDENTIAL, .pattern = path, .source = SOURCE_BUILT_IN, .masks = true};
    /* The session's git creates .git/config.lock itself, so siblings are denied only for a secret. */
    bool denies_lock =
        !policy->agent_mounts_git_lock || !bytes_has_suffix_nocase(bytes_from_string(path), "/.git/config");
    if (holds_secret(policy, file, path))
        TRY(siblings_add_rules(paths, rule, denies_lock, diagnostics));
    else if (!config_file_is_always_copied(policy, file, path))
        return 0;
    return rule_tree_add_literal(paths, rule, diagnostics);
}

static int add_store_sibling_rules(const Policy *policy, PathRuleTree *paths, PathRule rule,
                                   Diagnostics *diagnostics)
{
    if (glob_has_wildcard(bytes_from_string(strrchr(rule.pattern, '/'))))
        return 0;
    /* That list is long, and most of it is absent, so rules for absent siblings would double an attach's
     * time. */
    bool needs_file = streq(rule.source.file, PRESET_OPEN_HOME_NAME);
    if (policy->directories.workload) { /* its patterns name no file of this host */
        AUTO(free) char *lock = xasprintf("%s.lock", rule.pattern);
        rule.pattern = lock;
        return needs_file ? 0 : rule_tree_add(paths, rule, diagnostics);
    }
    AUTO(free)
    char *path = glob_has_wildcard(bytes_from_string(rule.pattern))
                     ? nullptr
                     : glob_unescape(bytes_from_string(rule.pattern));
    int type = path ? entry_type(AT_FDCWD, path) : DT_DIR;
    rule.pattern = path;
    if (type == DT_DIR || (needs_file && type < 0))
        return 0;
    return siblings_add_rules(paths, rule, /* denies_lock= */ true, diagnostics);
}

int copies_add_guard_rules(const Policy *policy, PathRuleTree *paths, bool is_sandboxed,
                           Diagnostics *diagnostics)
{
    for (size_t i = 0, count = paths->rules.len; i < count; i++) {
        PathRule rule = paths->rules.items[i];
        if (rule.effect == PATH_CREDENTIAL && (rule.source.scope == SCOPE_PRESET || rule.masks))
            TRY(add_store_sibling_rules(policy, paths, rule, diagnostics));
    }
    VEC_EACH(file, &policy->config_files.files)
        if (is_sandboxed)
            TRY(add_copy_rules(policy, paths, file, diagnostics));
    return 0;
}
