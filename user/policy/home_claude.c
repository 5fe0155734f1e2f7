#include "policy/home_claude.h"

#include "base/json.h"
#include "base/path.h"
#include "base/text.h"
#include "os/file.h"

/* A longer name is truncated, and gets a hash of the path as its suffix. */
static constexpr size_t MAX_NAME_LENGTH = 200;
static const char BASE36_DIGITS[] = "0123456789abcdefghijklmnopqrstuvwxyz";

static uint32_t read_code_point(Bytes *rest)
{
    size_t length = utf8_length(*rest);
    uint32_t code_point =
        length == 0 ? 0xfffd : (uint8_t)*rest->data & (length == 1 ? 0x7fU : 0x7fU >> length);
    for (size_t i = 1; i < length; i++)
        code_point = code_point << 6 | ((uint8_t)rest->data[i] & 0x3fU);
    *rest = bytes_skip(*rest, size_max(length, 1));
    return code_point;
}

static void add_code_unit(uint32_t unit, Buffer *name, uint32_t *hash)
{
    bool is_kept = (unit >= '0' && unit <= '9') || ((unit | 0x20) >= 'a' && (unit | 0x20) <= 'z');
    buffer_add_byte(name, (char)(is_kept ? unit : '-'));
    *hash = *hash * 31 + unit;
}

static void add_base36(uint32_t number, Buffer *out)
{
    if (number >= 36)
        add_base36(number / 36, out);
    buffer_add_byte(out, BASE36_DIGITS[number % 36]);
}

char *home_claude_encode_path(const char *path)
{
    Buffer name = {};
    uint32_t hash = 0;
    /* Claude Code works on a JavaScript string, which consists of UTF-16 code units. */
    for (Bytes rest = bytes_from_string(path); rest.len > 0;) {
        uint32_t code_point = read_code_point(&rest);
        if (code_point > 0xffff)
            add_code_unit(0xd800 + ((code_point - 0x10000) >> 10), &name, &hash);
        add_code_unit(code_point > 0xffff ? 0xdc00 + (code_point & 0x3ff) : code_point, &name, &hash);
    }
    if (name.len > MAX_NAME_LENGTH) {
        buffer_truncate(&name, MAX_NAME_LENGTH);
        buffer_add_byte(&name, '-');
        add_base36(hash > INT32_MAX ? -hash : hash, &name);
    }
    return buffer_take(&name);
}

/* Returns the path that follows `prefix` in the file `name` of `directory`, or nullptr. */
static char *read_git_pointer(const char *directory, const char *name, const char *prefix)
{
    AUTO(free) char *path = path_join(directory, name);
    AUTO(buffer_clear) Buffer text = {};
    if (file_read(path, 8 * KIB, &text) < 0 || !skip_prefix(buffer_bytes(&text).data, prefix))
        return nullptr;
    AUTO(free) char *target = bytes_copy(bytes_trim(bytes_skip(buffer_bytes(&text), strlen(prefix))));
    return path_join(directory, target);
}

char *home_claude_find_main_work_tree(const BaseDirectories *directories)
{
    const char *root = directories->git_root;
    AUTO(free) char *git_directory = root ? read_git_pointer(root, ".git", "gitdir:") : nullptr;
    if (!git_directory)
        return nullptr;
    /* A downloaded tree can point its .git file at any repository, so that repository must point back. */
    AUTO(free) char *backlink = read_git_pointer(git_directory, "gitdir", "");
    AUTO(free) char *git_file = path_join(root, ".git");
    AUTO(free) char *parent = path_join(git_directory, "..");
    if (!backlink || !streq(backlink, git_file) ||
        !bytes_has_suffix_nocase(bytes_from_string(parent), "/.git/worktrees"))
        return nullptr;
    return path_join(parent, "../..");
}

/* Removes the members of `object` other than `kept_key`, which can be nullptr. Returns whether any was. */
static bool remove_members(cJSON *object, const char *kept_key)
{
    bool is_changed = false;
    for (cJSON *member = cJSON_IsObject(object) ? object->child : nullptr, *next; member; member = next) {
        next = member->next;
        if (kept_key && streq(member->string, kept_key))
            continue;
        cJSON_Delete(cJSON_DetachItemViaPointer(object, member));
        is_changed = true;
    }
    return is_changed;
}

static bool filter_projects(const BaseDirectories *directories, cJSON *projects)
{
    const char *root = base_directories_get_root(directories);
    AUTO(free) char *main_work_tree = home_claude_find_main_work_tree(directories);
    bool is_changed = false;
    for (cJSON *entry = cJSON_IsObject(projects) ? projects->child : nullptr, *next; entry; entry = next) {
        next = entry->next;
        if (streq(entry->string, root) || path_strip_prefix(entry->string, directories->project) ||
            (main_work_tree && streq(entry->string, main_work_tree)))
            continue;
        if (path_strip_prefix(directories->project,
                              entry->string)) { /* trust is inherited from an ancestor */
            is_changed |= remove_members(entry, "hasTrustDialogAccepted");
            continue;
        }
        cJSON_Delete(cJSON_DetachItemViaPointer(projects, entry));
        is_changed = true;
    }
    return is_changed;
}

void home_claude_filter_state(const BaseDirectories *directories, const char *path, Buffer *content)
{
    if (!streq(basename(path), ".claude.json"))
        return;
    /* Claude Code cannot read what this cannot parse either. */
    AUTO(cJSON_Delete) cJSON *state = cJSON_Parse(without_byte_order_mark(buffer_bytes(content)).data);
    bool is_changed = filter_projects(directories, cJSON_GetObjectItemCaseSensitive(state, "projects"));
    is_changed |= remove_members(cJSON_GetObjectItemCaseSensitive(state, "githubRepoPaths"), nullptr);
    if (state && !is_changed)
        return;
    AUTO(free) char *text = state ? json_format(state) : xstrdup("{}\n");
    buffer_truncate(content, 0);
    buffer_add_text(content, text);
}
