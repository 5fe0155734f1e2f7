/* Which content of git's files reaches the host without a review. */
#include "fixture.h"
#include "staging/git_files.h"
#include "staging/git_promotion.h"

POLICY_SUITE(inert);

#define BASE "[core]\n\thooksPath = /dev/null\n[remote \"origin\"]\n\turl = https://example.com/a\n"

/* Returns the host's new config, which the caller frees. */
static char *promote_config(const char *path, const char *base, const char *copy)
{
    AUTO(buffer_clear) Buffer host = {};
    AUTO(buffer_clear) Buffer new_base = {};
    ConfigVersions versions = {.path = at(path),
                               .base = bytes_from_string(base),
                               .copy = bytes_from_string(copy),
                               .host = bytes_from_string(base)};
    return git_config_promote(&versions, &host, &new_base) < 0 ? xstrdup(base) : buffer_take(&host);
}

static void assert_addition(const char *path, const char *addition, bool is_inert)
{
    AUTO(free) char *copy = xasprintf(BASE "%s", addition);
    AUTO(free) char *host = promote_config(path, BASE, copy);
    cr_expect_str_eq(host, is_inert ? copy : BASE, "adding %s to %s gives %s", addition, path, host);
}

static void assert_values(const char *header, const char *key, const char *values, bool is_inert)
{
    for (Bytes rest = bytes_from_string(values); rest.len > 0;) {
        Bytes value = bytes_split_next(&rest, '|');
        AUTO(free) char *addition = xasprintf("[%s]\n\t%s = %.*s\n", header, key, (int)value.len, value.data);
        assert_addition(".git/modules/a/config", addition, is_inert);
    }
}

Test(inert, urls)
{
    static const char *const SECTIONS[] = {"remote \"new\"", "submodule \"lib/a b\""};
    ARRAY_EACH(section, SECTIONS) {
        assert_values(*section, "url",
                      "https://example.com/a/b.git|https://example.com:8443/a%20b|git@example.com:a/b.git|"
                      "ssh://git@example.com:22/~a/b|alias:/srv/a",
                      /* is_inert= */ true);
        assert_values(
            *section, "url",
            "ext::sh -c x|helper::a|fd::3|helper://a/b|http://example.com/a|git://example.com/a|/srv/a|../a|"
            "a|./a:b|a/b:c|file:///srv/a|-oProxyCommand=x:a|ssh://-oProxyCommand=x/a|ssh://a@-b/c|a:-b|"
            "ssh://a:-1/b|ssh://%2doX/a|ssh://[-a]/b|https://token@example.com/a|https://a:b@example.com/a|"
            "https://example.com/a%0ahost=b|https://example.com/a b|https:///a|a:$(x)|<url>|",
            /* is_inert= */ false);
    }
}

Test(inert, refspecs)
{
    assert_values("remote \"origin\"", "fetch",
                  "+refs/heads/*:refs/remotes/origin/*|refs/tags/*:refs/tags/*|^refs/heads/a|"
                  "+refs/pull/*/head:refs/remotes/origin/pr/*",
                  /* is_inert= */ true);
    assert_values(
        "remote \"origin\"", "fetch",
        "+refs/*:refs/*|+refs/heads/*:refs/heads/*|refs/heads/a:refs/replace/b|refs/heads/a:refs/tags/v1|"
        "refs/heads/a:refs/remotes/../../hooks/a|--upload-pack=x|refs/heads/a:HEAD",
        /* is_inert= */ false);
}

Test(inert, upstream_needs_remote_with_url)
{
    assert_values("branch \"a\"", "remote", "origin|.|https://example.com/b", /* is_inert= */ true);
    assert_values("branch \"a\"", "remote", "undefined|./a|/a|..|ext::x|--upload-pack=x",
                  /* is_inert= */ false);
    assert_addition(".git/config",
                    "[remote \"a\"]\n\turl = ../a\n\tpromisor = true\n[branch \"a\"]\n\tremote = a\n",
                    /* is_inert= */ false);
}

Test(inert, submodule_work_tree)
{
    cr_assert_eq(symlink("..", at("link")), 0);
    assert_values("core", "worktree", "../../../a|../../../lib/a", /* is_inert= */ true);
    assert_values("core", "worktree",
                  "/|~|.|../../..|../../../|../../a|../../../../a|../../../a/../../b|../../../.git/hooks|"
                  "../../../a/.GIT|../../../link|../../../link/a",
                  /* is_inert= */ false);
    assert_addition(".git/config", "[core]\n\tworktree = ../a\n", /* is_inert= */ false);
}

Test(inert, unlisted_keys_and_unusual_syntax)
{
    static const char *const ADDITIONS[] = {
        "[core]\n\tfsmonitor = x\n",
        "[CORE]\n\tsshCommand = x\n",
        "\tuploadpack = x\n",
        "\tvcs = x\n",
        "\tmirror = true\n",
        "[include]\n\tpath = x\n",
        "[url \"ext::x\"]\n\tinsteadOf = https://\n",
        "[filter \"lfs\"]\n\tclean = x\n",
        "[submodule \"a\"]\n\tupdate = !x\n",
        "[submodule \"../a\"]\n\tactive = true\n",
        "[remote \"--upload-pack=x\"]\n\turl = https://example.com/a\n",
        "[user \"a\"]\n\tname = a\n",
        "[user.name]\n\tx = a\n",
        "[user] name = a\n",
        "[user]\n\tname\n",
        "[user]\n\tname = a\\\n[core]\n",
        "[user]\n\tname = a\\n[core]\n",
        "[user]\n\tname = a\r[core]\rpager = x\n",
        "[user]\n\tname = \"a\n",
        "[user]\n\tname = a",
        "[branch \"a\\\"]\"]\n\tremote = origin\n",
        "# a\\\n",
        "# a\r[core]pager=x\n",
        "\v\n",
    };
    ARRAY_EACH(addition, ADDITIONS)
        assert_addition(".git/config", *addition, /* is_inert= */ false);
}

Test(inert, edits_that_change_existing_statements)
{
    static const struct {
        const char *base, *copy;
    } EDITS[] = {
        {BASE, "[remote \"origin\"]\n\turl = https://example.com/a\n"},
        {"[a]\n\tpager = x\n", "[core]\n\tpager = x\n"},
        {"[a]\n\tpager = x\n", "[a]\n[core]\n\tpager = x\n"},
        {"[core]\n\tpager = x\n[include]\n\tpath = a\n", "[include]\n\tpath = a\n[core]\n\tpager = x\n"},
        {"[core]\n\t# pager = x\n", "[core]\n\tpager = x\n"},
        {"[core]\n\tfsmonitor =\n", "[core]\n\tfsmonitor\n"},
        {"[core]\n\tpager = a\\", "[core]\n\tpager = a\\\n[user]\n\tname = a\n"},
        {BASE "[branch \"a\"]\n\tremote = origin\n",
         "[core]\n\thooksPath = /dev/null\n[branch \"a\"]\n\tremote = origin\n"},
    };
    ARRAY_EACH(edit, EDITS) {
        AUTO(free) char *host = promote_config(".git/config", edit->base, edit->copy);
        cr_expect_str_eq(host, edit->base);
    }
}

static void assert_texts(const char *path, const char *texts, bool is_inert)
{
    for (Bytes rest = bytes_from_string(texts); rest.len > 0;) {
        Bytes text = bytes_split_next(&rest, '|');
        AUTO(buffer_clear) Buffer inert = {};
        bool is_promoted = git_file_extract_inert(git_file_classify(path), text, &inert) &&
                           bytes_equal(buffer_bytes(&inert), text);
        cr_expect_eq(is_promoted, is_inert, "%s: %.*s", path, (int)text.len, text.data);
    }
}

Test(inert, pointers)
{
    assert_texts("/p/a/.git",
                 "gitdir: /p/.git\n|gitdir: ../.git/modules/a/modules/b\n|gitdir: /p/.git/worktrees/a",
                 /* is_inert= */ true);
    assert_texts(
        "/p/a/.git",
        "gitdir: /p/a.git\n|gitdir: /p/.git/..\n|gitdir: /p/.git/modules/../../b\n|gitdir: /p/.git/modules\n|"
        "gitdir: /p/.git/objects\n|gitdir: /p/.git/worktrees/a/b\n|gitdir: /p/.git/modules/..\r\n|"
        "gitdir: /p/.git \n|gitdir:  .git\n|gitdir: /b\n/.git\n|gitdir:/p/.git\n|gitdir: \n|/p/.git\n",
        /* is_inert= */ false);
    AUTO(buffer_clear) Buffer inert = {};
    static const char WITH_NUL[] = "gitdir: /b\0/.git\n";
    cr_expect_not(git_file_extract_inert(GIT_FILE_DOT_GIT, (Bytes){WITH_NUL, sizeof(WITH_NUL) - 1}, &inert));

    assert_texts("/p/.git/worktrees/a/commondir", "../..\n", /* is_inert= */ true);
    assert_texts("/p/.git/worktrees/a/commondir", "../../..\n|../../b\n|../..\n/b\n", /* is_inert= */ false);
    assert_texts("/p/.git/commondir", "../..\n", /* is_inert= */ false);
    assert_texts("/p/.git/worktrees/commondir", "../..\n", /* is_inert= */ false);
    assert_texts("/p/.git/worktrees/a/gitdir", "/p/a/.git\n", /* is_inert= */ true);
    assert_texts("/p/.git/worktrees/a/gitdir", "/p/a\n|/p/a.git\n|/b\n/.git\n", /* is_inert= */ false);
}

Test(inert, rebase_files)
{
    assert_texts("/p/.git/rebase-merge/git-rebase-todo",
                 "pick 1 exec a\n# exec a\n\nbreak\r\n\tf -C 2\nupdate-ref refs/heads/a\nmerge -C 3 a # b",
                 /* is_inert= */ true);
    assert_texts("/p/.git/rebase-merge/git-rebase-todo",
                 "exec a\n|x a| \tx\ta\n|pick 1\r\nexec a\r\n|\rexec a\n|run a\n",
                 /* is_inert= */ false);
    assert_texts("/p/.git/rebase-merge/strategy", "ort\n|recursive", /* is_inert= */ true);
    assert_texts("/p/.git/rebase-merge/strategy", "custom\n|ort/../a\n|ort a\n", /* is_inert= */ false);
    assert_texts("/p/.git/rebase-merge/strategy_opts",
                 " --ours --find-renames=50%\n|\"theirs\" '--patience'\n",
                 /* is_inert= */ true);
    assert_texts("/p/.git/rebase-merge/strategy_opts",
                 " --index-output=/a\n| --ours\t--a\n|--subtree=a\\ b\n",
                 /* is_inert= */ false);
}
