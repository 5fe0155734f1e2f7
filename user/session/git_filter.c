#include "session/git_filter.h"

#include "base/path.h"
#include "os/environment_list.h"
#include "os/file.h"
#include "policy/git_index.h"

static void add_git_setting(Strings *environment, const char *key, const char *value)
{
    const char *count_text = environment_get(environment, "GIT_CONFIG_COUNT");
    unsigned long index = count_text ? strtoul(count_text, nullptr, 10) : 0;
    AUTO(free) char *key_name = xasprintf("GIT_CONFIG_KEY_%lu", index);
    AUTO(free) char *value_name = xasprintf("GIT_CONFIG_VALUE_%lu", index);
    AUTO(free) char *count = xasprintf("%lu", index + 1);
    environment_set(environment, key_name, key);
    environment_set(environment, value_name, value);
    environment_set(environment, "GIT_CONFIG_COUNT", count);
}

/* A pattern escapes its wildcards, and is then quoted as in C. */
static void add_attribute_line(Buffer *lines, const char *name)
{
    AUTO(free) char *pattern = glob_escape(name);
    buffer_add_text(lines, "\n\"/");
    for (const char *byte = pattern; *byte; byte++)
        if (strchr("\"\\\n", *byte))
            buffer_format(lines, "\\%03o", (unsigned)*byte);
        else
            buffer_add_byte(lines, *byte);
    buffer_add_text(lines, "\" filter=credguard -text -ident\n");
}

char *git_filter_plan(const Policy *policy, const FileOverrides *overrides, Strings *environment)
{
    AUTO(buffer_clear) Buffer lines = {};
    if (!policy->git_directory)
        return nullptr;
    AUTO(free) char *index_path = path_join(policy->git_directory, "index");
    VEC_EACH(override, overrides) {
        const char *name = override->hides_secret
                               ? path_strip_prefix(override->path, policy->directories.git_root)
                               : nullptr;
        if (name && !path_strip_prefix(override->path, policy->git_directory) &&
            git_index_may_have_entry(index_path, name))
            add_attribute_line(&lines, name);
    }
    if (lines.len == 0)
        return nullptr;
    add_git_setting(environment, "filter.credguard.clean", "git cat-file blob :0:%f 2>/dev/null || cat");
    return buffer_take(&lines);
}

int git_filter_add_override(const Policy *policy, const char *attributes, FileOverrides *overrides)
{
    AUTO(free) char *parent = path_join(policy->git_directory, "..");
    AUTO(free)
    char *common = path_join(policy->git_directory, streq(basename(parent), "worktrees") ? "../.." : ".");
    AUTO(close) int repository = directory_open(AT_FDCWD, common);
    TRY(repository);
    AUTO(close) int directory = directory_make_below(repository, "info");
    TRY(directory);
    int r = file_create(directory, "attributes", 0644, bytes_from_string(""));
    if (r != -EEXIST)
        TRY(r);
    AUTO(buffer_clear) Buffer content = {};
    AUTO(close) int file = negative_errno(openat(directory, "attributes", O_PATH | O_NOFOLLOW | O_CLOEXEC));
    TRY(file_read_from_fd(file, MIB, &content));
    buffer_add_text(&content, attributes);
    VEC_PUSH(overrides, (FileOverride){.path = path_join(common, "info/attributes"),
                                       .content = EXCHANGE(content, (Buffer){})});
    return 0;
}
