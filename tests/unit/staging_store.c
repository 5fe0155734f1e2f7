/* The store of staged writes, and how an entry follows the host's file. */
#include <stdio.h>

#include "fixture.h"
#include "os/file.h"
#include "staging/file_tree.h"
#include "staging/sync.h"

#define TOKEN "ghp_Made0Up1For2Tests3Only4aBcDeFgHiJkLm"
#define SENTINEL "ghp_Zq8Xw7Vu6Ts5Rq4Po3Nm2Lk1Ji0HgFeDcBa9"
#define NEW_SENTINEL "ghp_Ab1Cd2Ef3Gh4Ij5Kl6Mn7Op8Qr9St0UvWxYz"

static StagingStore store;
static StagedEntry entry;
static Strings texts;

static void open_store(void)
{
    fixture_start();
    BaseDirectories directories = {.project = (char *)at("."), .state_directory = (char *)at("~/state")};
    cr_assert_eq(staging_store_open(&directories, /* create= */ false, &store), -ENOENT);
    cr_assert_eq(staging_store_open(&directories, /* create= */ true, &store), 0);
}

static void close_store(void)
{
    staged_entry_clear(&entry);
    staging_store_close(&store);
    strings_clear(&texts);
    fixture_end();
}

TestSuite(staging, .init = open_store, .fini = close_store);

/* Shows PATH.view in place of PATH if that exists, and denies each file named "denied". */
static int open_in_view(void *, const char *path)
{
    if (streq(strrchr(path, '/'), "/denied"))
        return -EACCES;
    AUTO(free) char *redacted_path = xasprintf("%s.view", path);
    return open_restricted(AT_FDCWD, access(redacted_path, F_OK) == 0 ? redacted_path : path, O_NOFOLLOW, 0);
}

static const StagingView VIEW = {.open = open_in_view};

static void add_entry(const char *path, mode_t mode)
{
    cr_assert_eq(staging_store_add(&store, at(path), VIEW, mode, &entry), 0);
}

static const char *get_entry_path(const char *name)
{
    return strings_append_owned(&texts, xasprintf("%s/%s/%s", store.path, entry.id, name));
}

static const char *read_text(const char *path)
{
    Buffer content = {};
    int r = file_read(at(path), MIB, &content);
    cr_assert(r == 0 || r == -ENOENT, "cannot read %s: %s", path, strerror(-r));
    const char *text = strings_append_owned(&texts, buffer_take(&content));
    return r == 0 ? text : "(absent)";
}

static ino_t get_inode(const char *path)
{
    struct stat status;
    cr_assert_eq(lstat(at(path), &status), 0);
    return status.st_ino;
}

Test(staging, entry_is_listed_until_removed)
{
    put(".mcp.json", "{}");
    add_entry(".mcp.json", S_IFREG | 0644);
    cr_assert_eq(staging_store_set_path(&store, &entry, at("moved/.mcp.json")), 0);
    AUTO(staged_entries_clear) StagedEntries entries = {};
    cr_assert_eq(staging_store_list(&store, &entries), 0);
    cr_assert_eq(entries.len, 1);
    cr_assert_str_eq(entries.items[0].path, at("moved/.mcp.json"));
    cr_assert_eq(staging_store_remove(&store, &entry), 0);
    AUTO(listing_clear) DirectoryListing listing = {};
    cr_assert_eq(listing_read(store.fd, ".", &listing), 0);
    cr_assert_eq(listing.entries.len, 0);
}

Test(staging, copy_omits_denied_and_special_files_and_keeps_links)
{
    put(".vscode/a/settings.json", "{}");
    put(".vscode/denied", TOKEN);
    cr_assert_eq(mkfifo(at(".vscode/fifo"), 0600), 0);
    cr_assert_eq(symlink("denied", at(".vscode/link")), 0);
    add_entry(".vscode", S_IFDIR | 0755);
    cr_assert_str_eq(read_text(get_entry_path("copy/a/settings.json")), "{}");
    cr_assert_eq(entry_type(AT_FDCWD, get_entry_path("copy/denied")), -ENOENT);
    cr_assert_eq(entry_type(AT_FDCWD, get_entry_path("copy/fifo")), -ENOENT);
    cr_assert_eq(entry_type(AT_FDCWD, get_entry_path("copy/link")), DT_LNK);
    cr_assert_eq(staging_has_changes(&store, &entry), 0);
    cr_assert_eq(chmod(get_entry_path("copy/a/settings.json"), 0755), 0);
    cr_assert_eq(staging_has_changes(&store, &entry), 1);
}

Test(staging, mount_point_counts_as_absent)
{
    put(".git/config", "");
    cr_assert_eq(chmod(at(".git/config"), S_ISVTX | 0444), 0);
    add_entry(".git/config", S_IFREG | 0644);
    cr_assert_str_eq(read_text(get_entry_path("base")), "(absent)");
    cr_assert_eq(staging_has_changes(&store, &entry), 0);
    put(get_entry_path("copy"), "[core]\n\tbare = false\n");
    cr_assert_eq(staging_promote(&store, &entry, (PromotionOptions){}), 0);
    cr_assert_str_eq(read_text(".git/config"), "[core]\n\tbare = false\n");
    cr_assert_eq(staging_has_changes(&store, &entry), 0);
}

Test(staging, tree_deeper_than_limit_is_a_change_and_can_be_removed)
{
    add_entry(".vscode", S_IFDIR | 0755);
    AUTO(close) int fd = directory_open(AT_FDCWD, get_entry_path("copy"));
    for (unsigned depth = 0; depth < 4 * TREE_DEPTH_LIMIT; depth++)
        close(EXCHANGE(fd, directory_make_below(fd, "d")));
    cr_assert_eq(chmod(get_entry_path("copy/d"), 0), 0);
    cr_assert_eq(staging_has_changes(&store, &entry), 1);
    cr_assert_eq(staging_refresh(&store, &entry, VIEW), 0);
    cr_assert_eq(staging_store_remove(&store, &entry), 0);
}

Test(staging, promotion_respects_git_lock)
{
    put(".git/config", "");
    put(".git/config.lock", "");
    add_entry(".git/config", S_IFREG | 0644);
    put(get_entry_path("copy"), "[user]\n\tname = A\n");
    cr_assert_eq(staging_promote(&store, &entry, (PromotionOptions){}), -EBUSY);
    cr_assert_str_eq(read_text(".git/config"), "");
    cr_assert_eq(staging_promote(&store, &entry, (PromotionOptions){.holds_git_lock = true}), 0);
    cr_assert_str_eq(read_text(".git/config"), "[user]\n\tname = A\n");
    cr_assert_str_eq(read_text(".git/config.lock"), "");
}

Test(staging, promotion_follows_no_link)
{
    put(".git/config", "");
    add_entry(".git/config", S_IFREG | 0644);
    put(get_entry_path("copy"), "[user]\n\tname = A\n");
    cr_assert_eq(rename(at(".git"), at("other")), 0);
    cr_assert_eq(symlink("other", at(".git")), 0);
    cr_assert_eq(staging_promote(&store, &entry, (PromotionOptions){}), -ELOOP);
    cr_assert_str_eq(read_text("other/config"), "");
}

#define REMOTE(name, token) "[remote \"" name "\"]\n\turl = https://x:" token "@example.com/a\n"

Test(staging, mixed_change_to_redacted_config_promotes_inert_part)
{
    put(".git/config", "# note\n" REMOTE("origin", TOKEN));
    put(".git/config.view", "# note\n" REMOTE("origin", SENTINEL));
    add_entry(".git/config", S_IFREG | 0644);
    put(get_entry_path("copy"),
        "# note\n" REMOTE("origin", SENTINEL) "[core]\n\tpager = x\n[user]\n\tname = " SENTINEL
                                              "\n[branch 'a']\n\tremote = origin\n");
    cr_assert_eq(staging_promote(&store, &entry, (PromotionOptions){}), 0);
    cr_assert_str_eq(read_text(".git/config"),
                     "# note\n" REMOTE("origin", TOKEN) "[branch \"a\"]\n\tremote = origin\n");
    cr_assert_str_eq(read_text(get_entry_path("base")),
                     "# note\n" REMOTE("origin", SENTINEL) "[branch \"a\"]\n\tremote = origin\n");
    cr_assert_eq(staging_has_changes(&store, &entry), 1);
}

Test(staging, rebase_list_reaches_host_without_commands)
{
    put(".git/rebase-merge/done", "");
    add_entry(".git/rebase-merge/git-rebase-todo", S_IFREG | 0644);
    put(get_entry_path("copy"), "pick 1 a\nexec make\npick 2 b\n");
    cr_assert_eq(staging_promote(&store, &entry, (PromotionOptions){}), 0);
    cr_assert_str_eq(read_text(entry.path), "pick 1 a\npick 2 b\n");
    cr_assert_eq(staging_has_changes(&store, &entry), 1);
    put(get_entry_path("copy"), "pick 2 b\n");
    cr_assert_eq(staging_promote(&store, &entry, (PromotionOptions){}), 0);
    cr_assert_str_eq(read_text(entry.path), "pick 2 b\n");
    cr_assert_eq(staging_has_changes(&store, &entry), 0);
}

Test(staging, refresh_merges_directory_and_keeps_conflicts)
{
    put(".vscode/merged", "1\n2\n3\n");
    put(".vscode/conflict", "1\n");
    put(".vscode/removed/file", "1\n");
    add_entry(".vscode", S_IFDIR | 0755);
    put(get_entry_path("copy/merged"), "session\n2\n3\n");
    put(get_entry_path("copy/conflict"), "session\n");
    put(".vscode/merged", "1\n2\nhost\n");
    put(".vscode/conflict", "host\n");
    put(".vscode/added/file", "host\n");
    tree_remove(at(".vscode/removed"));
    cr_assert_eq(staging_refresh(&store, &entry, VIEW), 0);
    cr_assert_str_eq(read_text(get_entry_path("copy/merged")), "session\n2\nhost\n");
    cr_assert_str_eq(read_text(get_entry_path("base/merged")), "1\n2\nhost\n");
    cr_assert_str_eq(read_text(get_entry_path("copy/conflict")), "session\n");
    cr_assert_str_eq(read_text(get_entry_path("base/conflict")), "1\n");
    cr_assert_str_eq(read_text(get_entry_path("copy/added/file")), "host\n");
    cr_assert_eq(entry_type(AT_FDCWD, get_entry_path("copy/removed")), -ENOENT);
}

Test(staging, refresh_follows_creation_and_deletion_on_host)
{
    add_entry(".mcp.json", S_IFREG | 0644);
    put(".mcp.json", "{}");
    cr_assert_eq(staging_refresh(&store, &entry, VIEW), 0);
    cr_assert_str_eq(read_text(get_entry_path("copy")), "{}");
    cr_assert_eq(unlink(entry.path), 0);
    cr_assert_eq(staging_refresh(&store, &entry, VIEW), 0);
    cr_assert_str_eq(read_text(get_entry_path("copy")), "");
    cr_assert_eq(staging_has_changes(&store, &entry), 0);
}

Test(staging, refresh_gives_dotenv_new_sentinels_and_keeps_inode)
{
    put(".env.view", "TOKEN=" SENTINEL "\nPORT=1\n");
    add_entry(".env", S_IFREG | 0644);
    put(get_entry_path("copy"), "TOKEN=" SENTINEL "\nPORT=2\n# for the tests\nCOPY=" SENTINEL "\n");
    ino_t inode = get_inode(get_entry_path("copy"));
    put(".env.view", "TOKEN=" NEW_SENTINEL "\nPORT=1\nHOST=a\n");
    cr_assert_eq(staging_refresh(&store, &entry, VIEW), 0);
    const char *copy = read_text(get_entry_path("copy"));
    ASSERT_CONTAINS(copy, "TOKEN=" NEW_SENTINEL "\nPORT=2\n");
    ASSERT_CONTAINS(copy, "# for the tests\nCOPY=" NEW_SENTINEL "\n");
    ASSERT_CONTAINS(copy, "HOST=a\n");
    cr_assert_eq(get_inode(get_entry_path("copy")), inode);
}
