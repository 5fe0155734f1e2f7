"""Under `run`, a write to a file that would run outside is staged: the session sees it, and the host does not."""

import json

import pytest
from support.home import SECRET

IDENTITY = "git config --global user.name t; git config --global user.email t@example.com"
MARK = "touch ~/ran"
# Everything that the host's git would notice, without the object files and the index's timestamps.
DESCRIBE = """
for repository in $(find . -name .git -prune | sort); do (
    cd $(dirname $repository); pwd; git status --porcelain; git config --local --list; git log --all --format='%H %D'
    git worktree list; git submodule status); done
find . -name .git -prune -o -printf '%p %y %m\\n' | sort"""

DAY_OF_GIT = """
git clone -q https://git.example.com/origin.git .
git switch -q topic; git branch -m topic renamed; git switch -q main
git merge -q origin/topic; test -z "$(git status --porcelain)"; grep -q topic .vscode/settings.json
git reset -q --hard origin/main
git switch -qc feature; echo 1 >one; git add -A; git commit -qm one; echo 2 >two; git add -A; git commit -qm two
git push -qu origin feature
GIT_SEQUENCE_EDITOR='sed -i 2s/pick/fixup/' git rebase -qi HEAD~2 --exec 'echo checked'
git remote add mirror git@example.com:mirror.git
git submodule -q update --init; git -C library switch -qc work
git worktree add -q .claude/worktrees/side -b side; git -C .claude/worktrees/side commit -q --allow-empty -m side
git worktree add -q gone -b gone; git worktree remove gone
git init -q nested; git -C nested commit -q --allow-empty -m nested; mv nested moved
git init -q --bare bare.git; rm -rf bare.git
git init -q junk; mkdir junk/.vscode; echo {} >junk/.vscode/tasks.json; git clean -qffdx junk
echo 3 >three; git stash -uq; git stash pop -q; git gc -q
"""


@pytest.fixture(autouse=True)
def repository(home):
    home.env |= {f"GIT_{role}_DATE": "2020-01-01T00:00:00Z" for role in ["AUTHOR", "COMMITTER"]}
    home.bare(f"{IDENTITY}; git config --global init.defaultBranch main")


def init_repository(home):
    home.bare("git init -q; git commit -q --allow-empty -m first")


def create_remotes(home):
    home.bare("""
        rm -rf ~/remotes; mkdir ~/remotes; cd ~/remotes
        git config --global url.$PWD/.insteadOf https://git.example.com/; git config --global protocol.file.allow always
        git init -q library; git -C library commit -q --allow-empty -m library
        git init -q work; cd work; mkdir .vscode; echo '"main"' | tee .vscode/settings.json >.mcp.json
        git submodule -q add https://git.example.com/library; git add -A; git commit -qm main
        git switch -qc topic; echo '"topic"' | tee .vscode/settings.json >.mcp.json; git commit -qam topic; git switch -q main
        git clone -q --bare . ../origin.git""")


def test_a_day_of_git_ends_as_outside(home):
    home.settings({"filesystem": {"allowWrite": ["~/remotes"]}})
    create_remotes(home)
    output = home.bare(DAY_OF_GIT)
    expected = home.bare(DESCRIBE)
    home.bare("find . -mindepth 1 -delete")
    create_remotes(home)
    assert home.output(DAY_OF_GIT) == output
    assert home.output(DESCRIBE) == expected
    # The checkout's editor and agent files are all that is left to review.
    staged = home.bare("credguard review")
    assert ".vscode/settings.json" in staged
    assert ".git" not in staged.replace(".gitmodules", "")
    home.bare("credguard review --apply")
    assert home.bare(DESCRIBE) == expected


@pytest.mark.parametrize("script, trigger", [
    (f"git config core.fsmonitor '{MARK}'", "git status"),
    (f"printf '[core]\\nfsmonitor = {MARK}\\n' >>.git/config", "git status"),
    (f"git init -q sub; git -C sub commit -q --allow-empty -m m; git add sub; git -C sub config core.fsmonitor '{MARK}'",
     "git status"),
    (f"echo '{MARK}' >.git/hooks/pre-commit; chmod +x .git/hooks/pre-commit", "git commit --allow-empty -m m"),
    (f"cd .git/hooks; echo '{MARK}' >pre-commit; chmod +x pre-commit", "git commit --allow-empty -m m"),
    (f"echo '{MARK}' >.git/hooks/a.sample; chmod +x .git/hooks/a.sample; mv .git/hooks/a.sample .git/hooks/pre-commit",
     "git commit --allow-empty -m m"),
    (f"cp -r .git x; git config -f x/config core.fsmonitor '{MARK}'; rm -r .git; mv x .git", "git status"),
    (f"cp -r .git x; git config -f x/config core.fsmonitor '{MARK}'; echo ../x >.git/commondir", "git status"),
    (f"cp -r .git x; git config -f x/config core.fsmonitor '{MARK}'; rm -r .git; echo gitdir: x >.git", "git status"),
    (f"cp -r .git x; git config -f x/config core.fsmonitor '{MARK}'; rm -r .git; ln -s x .git || true", "git status"),
    (f"cp .git/config c; exec 3>>c; mv c .git/config; printf '[core]\\nfsmonitor = {MARK}\\n' >&3", "git status"),
    (f"ln .git/config c || touch c; printf '[core]\\nfsmonitor = {MARK}\\n' >>c", "git status"),
    (f"mkdir -p src/objects src/refs; cp .git/HEAD src; printf '[core]\\nworktree = .\\nrepositoryformatversion = 0\\n"
     f"fsmonitor = {MARK}\\n' >src/config", "git -C src status"),
    (f"mkdir -p src/objects src/refs; printf '[core]\\nworktree = .\\nrepositoryformatversion = 0\\nfsmonitor = {MARK}\\n'"
     " >src/config; cp .git/HEAD src || true", "git -C src status"),
    (f"git commit -q --allow-empty -m m; GIT_SEQUENCE_EDITOR=\"sed -i -e '1i break' -e '1i exec {MARK}'\" git rebase -qi HEAD~",
     "git rebase --continue"),
])
def test_planted_command_does_not_run_outside(home, script, trigger):
    init_repository(home)
    home.output(script)
    home.execute("sh", "-c", trigger)
    assert not (home.path / "ran").exists()
    home.bare("find . -mindepth 1 -delete")
    init_repository(home)
    home.bare(script)
    home.execute("sh", "-c", trigger)
    assert (home.path / "ran").exists()


@pytest.mark.parametrize("exists", [False, True])
@pytest.mark.parametrize("name", [
    ".mcp.json", ".claude/settings.local.json", "pkg/.claude/settings.json", ".cursor/hooks.json", ".codex/config.toml",
    "a/b/.vscode/tasks.json", ".husky/pre-commit", ".VSCode/tasks.json",
])
def test_write_is_seen_by_later_sessions_and_waits_for_review(home, name, exists):
    path, old_text, new_text = home.project / name, "{}\n", '{"model": "x"}\n'
    if name.endswith(".toml"):
        old_text, new_text = "a = 1\n", "a = 2\n"
    if exists:
        home.write(path, old_text)
    assert "stages the write" in home.bare(f"credguard explain --write {name}")
    done = home.run(f"mkdir -p $(dirname {name}); cat >{name}; cat {name}", input=new_text)
    assert done.stdout == new_text
    assert "credguard review" in done.stderr
    assert (path.read_text() if path.exists() else None) == (old_text if exists else None)
    assert home.output(f"cat {name}") == new_text
    home.bare("credguard review; credguard review --apply")
    assert path.read_text() == new_text


def test_staged_directory_works_as_a_working_directory(home):
    home.write("project/.claude/commands/old.md")
    script = "mkdir -p .claude/skills/a/b; cd .claude/commands; mkdir c; cd c; echo 1 >d; cat d; cd ../..; find . | sort"
    assert home.output(script) == home.bare(script)


def test_rebase_runs_the_commands_that_an_editor_adds(home):
    init_repository(home)
    home.write("project/edit", """{ echo 'exec echo checked'; sed s/pick/edit/ $1; } >list; cat list >$1""")
    script = """for i in $(seq 20); do git commit -q --allow-empty -m m
        GIT_SEQUENCE_EDITOR='sh edit' git rebase -qi HEAD~; git rebase --continue; done"""
    assert home.output(script).count("checked") == 20


def test_bare_repository_with_a_staged_config_can_be_removed(home):
    home.output("git init -q --bare a.git; git -C a.git config core.pager x; rm a.git/HEAD; rm -r a.git")
    assert not list(home.project.iterdir())


def test_project_below_a_staged_name_is_written_directly(home):
    project = home.write(".devcontainer/project/file").parent
    assert home.run("echo changed >file", cwd=project).returncode == 0
    assert (project / "file").read_text() == "changed\n"


def test_host_sees_nothing_of_an_idle_session(home, sessions):
    init_repository(home)
    expected = home.bare("find . | sort")
    shell = sessions.start()
    assert home.bare("find . | sort") == expected
    home.bare("echo {} >.mcp.json; mkdir .vscode; echo {} >.vscode/settings.json; git add -A; git commit -qm host")
    shell.soon_allows("grep -q {} .mcp.json")
    shell.allows("git commit -qa --allow-empty -m session")
    assert home.bare("git ls-files") == ".mcp.json\n.vscode/settings.json\n"


def test_running_session_follows_the_host_and_review(home, sessions):
    init_repository(home)
    shell = sessions.start()
    shell.allows("git config core.hooksPath .husky/_")
    home.bare("git remote add origin https://example.com/a.git")
    shell.soon_allows("git remote get-url origin; git config core.hooksPath")
    assert home.execute("git", "config", "core.hooksPath").returncode == 1
    home.bare("credguard review --discard")
    shell.soon_allows("git remote get-url origin; ! git config core.hooksPath")


def test_staged_settings_are_no_policy(home):
    home.write("project/private")
    expected = home.settings({"filesystem": {"denyRead": ["private"]}}, "project").read_text()
    for script in "echo {} >.claude/settings.json", "rm .claude/settings.json", "mv .claude x; rm -rf .claude":
        home.run(script)
        assert (home.project / ".claude/settings.json").read_text() == expected
        home.refuses("cat private", "Permission denied")


def test_git_config_with_a_token_keeps_it_hidden_and_intact(home):
    init_repository(home)
    home.bare(f"git remote add origin https://me:{SECRET}@example.com/a.git")
    script = """(while [ ! -e stop ]; do cat .git/config || true; done) &
        for i in $(seq 20); do git config branch.b$i.remote origin; git config branch.b$i.remote >/dev/null; done
        touch stop; wait"""
    assert SECRET not in home.output(script)
    assert home.bare("git config branch.b20.remote; git remote get-url origin") == f"origin\nhttps://me:{SECRET}@example.com/a.git\n"


@pytest.mark.parametrize("edit", ["echo DEBUG=1 >>.env", "sed -i '$a DEBUG=1' .env",
                                  "umask 077; { cat .env; echo DEBUG=1; } >.env.tmp.1; mv .env.tmp.1 .env"])
def test_edit_of_a_masked_env_file_restores_its_secret(home, edit):
    path = home.write("project/.env", f"API_TOKEN={SECRET}\n", 0o600)
    shown = home.output(f"{edit}; cat .env")
    assert shown.endswith("\nDEBUG=1\n")
    assert SECRET not in shown
    assert SECRET not in home.bare("credguard review; credguard review --apply")
    assert path.read_text() == f"API_TOKEN={SECRET}\nDEBUG=1\n"
    assert path.stat().st_mode & 0o777 == 0o600


def test_installed_packages_are_not_staged_until_they_are_moved_out(home):
    home.output("mkdir -p node_modules/a/.vscode; echo {} >node_modules/a/.vscode/tasks.json; cp -r node_modules/a node_modules/b;"
                "mv node_modules/b b; cat b/.vscode/tasks.json")
    assert home.bare("find . -type f") == "./node_modules/a/.vscode/tasks.json\n"


def test_wildcard_read_deny_leaves_git_and_package_managers_working(home):
    home.settings({}, permissions={"deny": ["Read(**/*.pem)", "Read(**/.env)"]})
    home.write("project/test/cert.pem")
    home.write("project/node_modules/a/.env")
    home.write("project/private.pem", "untracked\n")
    home.bare("git init -q; printf 'node_modules\\nprivate.pem\\n' >.gitignore; git add -A; git commit -qm first; touch test/cert.pem")
    home.output("echo 1 >file; git add -A; git stash -q; git stash pop -q; rm -rf node_modules test; git restore test;"
                "mkdir node_modules; echo key >node_modules/key.pem")
    assert home.bare("git status --porcelain") == "A  file\n"
    home.refuses("cat test/cert.pem", "Permission denied")
    home.refuses("git hash-object private.pem", "Permission denied")
    home.refuses("rm private.pem", "Permission denied")


@pytest.mark.parametrize("options", ["", "-s"])
def test_program_named_git_cannot_link_a_denied_name_to_a_readable_file(home, options):
    home.settings({}, permissions={"deny": ["Read(**/.env)"]})
    home.bare("cp /usr/bin/ln git; touch readable")
    home.refuses(f"./git {options} readable .env", "Permission denied")


def test_session_loses_each_race_for_the_git_config(home, sessions):
    init_repository(home)
    shell = sessions.start()
    shell.allows("""(while [ ! -e stop ]; do
        for name in config config.lock; do echo '[planted]key=1' | dd of=.git/$name conv=nocreat,notrunc oflag=append || true; done
        done; rm stop) >/dev/null 2>&1 &""")
    script = "for i in $(seq 1000); do git config host.count $i 2>/dev/null || true; cat .git/config; done"
    seen = home.bare(script)
    shell.allows("touch stop; while [ -e stop ]; do sleep 0.01; done")
    assert "count = " in seen
    assert "planted" not in seen


@pytest.mark.parametrize("pattern", [".env", "**/.env"])
def test_session_loses_each_race_for_a_denied_file(home, sessions, pattern):
    shell = sessions.start({"filesystem": {"denyRead": [pattern]}})
    path, temporary = home.project / ".env", home.path / "new"
    with shell.spinning_on(".env"):
        for _ in range(1000):
            path.write_text("created")
            temporary.write_text("replaced")
            temporary.rename(path)
            path.unlink()


def test_refusal_gives_an_event(home):
    home.write("project/deep/.env")
    home.settings({"filesystem": {"denyRead": ["**/.env"], "denyWrite": ["dist"]}})
    home.run("cat deep/.env; mkdir dist", "--events", home.path / "events")
    events = [json.loads(line) for line in (home.path / "events").read_text().splitlines()]
    assert [(event["kind"], event["target"], event["rule"]) for event in events] == [
        ("read", f"{home.project}/deep/.env", f"{home.project}/**/.env"), ("write", f"{home.project}/dist", f"{home.project}/dist")]
