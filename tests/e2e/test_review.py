"""The host's side of staged writes: the allow-list against real git, and `credguard review`.

The tool `stage` takes the session's role, so a test can write any content to the session's version."""

import json
import os
import pathlib

import pytest
from support.home import OTHER_SECRET, SECRET

SENTINEL = "ghp_Zq8Xw7Vu6Ts5Rq4Po3Nm2Lk1Ji0HgFeDcBa9"
PASSWORD_SENTINEL = "Qm3Zx8Kp2Lw9Vt5R"
URL = "https://example.com/"


def stage(home, name, text=None, view=None):
    """Returns the path of the session's version of `name`, and writes `text` to it. `view` is the redacted form."""
    done = home.execute("stage", name, *([home.write("view", view)] if view else []))
    assert done.returncode == 0, done.stderr
    return pathlib.Path(done.stdout) if text is None else home.write(done.stdout, text)


def review(home, *arguments, status=0):
    done = home.execute("credguard", "review", *arguments)
    assert done.returncode == status, done.stdout + done.stderr
    return done.stdout + done.stderr


def list_staged(home):
    return [os.path.relpath(change["path"], home.project) for change in json.loads(review(home, "--json"))["changes"]]


def read_git_files(home):
    names = ["config", "config.worktree", ".git", "commondir", "gitdir", "git-rebase-todo", "strategy", "strategy_opts"]
    return {path: path.read_text() for path in home.project.rglob("*") if path.name in names and path.is_file()}


def replay_through_store(home, script):
    """Runs `script` unguarded, undoes its writes to git's files, and stages and promotes them. Returns their texts."""
    before = read_git_files(home)
    home.bare(script)
    written = {path: text for path, text in read_git_files(home).items() if before.get(path) != text}
    assert written, f"{script!r} wrote none of git's files"
    for path, text in written.items():
        if path in before:
            home.write(path, before[path])
        else:
            path.unlink()
        stage(home, path, text)
        home.bare(f"stage --promote '{path}'")
    return written


@pytest.fixture
def repository(home):
    """The project is a repository, and URL leads to ~/remote, which has a submodule."""
    home.write(".gitconfig", f"""[user]\nname = a\nemail = a@example.com\n[init]\ndefaultBranch = main\n[protocol]\nallow = always
                                 [url "file://{home.path}/"]\ninsteadOf = {URL}\n[uploadpack]\nallowFilter = true\n""")
    home.bare(f"""for name in project library remote; do git init -q ~/$name; git -C ~/$name commit -qm a --allow-empty; done
                  cd ~/remote; git submodule -q add {URL}library lib/a; git commit -qm b; git tag v1; git branch topic""")


def test_everyday_git_reaches_host_byte_for_byte(home, repository):
    for script in [
        "git init -q new", "git init -q --object-format=sha256 sha256",
        "git config user.name 'Zoë #1'; git config user.email z@example.com", "git config --unset user.email",
        f"git remote add -f origin {URL}remote", "git switch -qc topic origin/topic", "git branch -m 'fix/#1'",
        "git push -qu origin HEAD", "git branch -c copied", "git branch -q --track local main", "git branch -qD copied",
        "git submodule -q update --init", "git submodule -q deinit --all", f"git submodule -q add {URL}library other",
        "git remote rename origin upstream", "git remote set-branches --add upstream main",
        "git remote set-url --push upstream git@example.com:a/b.git", "git config pull.rebase true",
        "git worktree add -q .claude/worktrees/a", "git -C .claude/worktrees/a sparse-checkout set lib",
        "git remote remove upstream", f"git clone -q --recurse-submodules {URL}remote recursive",
        f"git clone -q --filter=blob:none --sparse {URL}remote partial", f"git clone -q --depth 1 -b v1 {URL}remote shallow",
        "cd new; for n in 1 2; do git commit -qm $n --allow-empty; done;"
        "GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi --root -s recursive -X theirs -X find-renames=50",
    ]:
        written = replay_through_store(home, script)
        assert {path: path.read_text() for path in written} == written, script
    assert list_staged(home) == []


@pytest.mark.parametrize("setup, trigger", [
    ("git config core.fsmonitor 'touch ~/ran'", "git status"),
    ("printf '[user] name = a\\n[core]fsmonitor=touch ~/ran\\n' >>.git/config", "git status"),
    ("printf '[user]\\n\\tname = a # \\\\\\n[core]\\n\\tfsmonitor = touch ~/ran\\n' >>.git/config", "git status"),
    ("git remote add origin 'ext::sh -c touch% $HOME/ran'", "git fetch origin"),
    ("git remote add origin bare", "git push origin main"),
    ('git remote add origin "file://$PWD/bare"', "git push origin main"),
    ("git config branch.main.remote bare; git config branch.main.merge refs/heads/main", "git push"),
    ("mkdir sub; git -C bare config core.bare false; git -C bare config core.fsmonitor 'touch ~/ran';"
     "echo 'gitdir: ../.git/../bare' >sub/.git", "git -C sub status"),
    ("GIT_SEQUENCE_EDITOR='sed -i 1ibreak' git rebase -qi --root -x 'touch ~/ran'", "git rebase --continue"),
])
def test_command_runs_on_host_only_after_apply(home, repository, setup, trigger):
    home.bare("git init -q --bare bare")
    home.write("project/bare/hooks/pre-receive", "#!/bin/sh\ntouch ~/ran\n", 0o755)
    replay_through_store(home, setup)
    home.bare("cp -a .git ~/saved")
    home.execute("bash", "-c", trigger)
    assert not (home.path / "ran").exists()
    home.bare("rm -rf .git; mv ~/saved .git")
    review(home, "--apply")
    home.execute("bash", "-c", trigger)
    assert (home.path / "ran").exists()


def test_config_merges_by_key_under_git_lock(home, repository):
    home.bare(f"git remote add origin https://x:{SECRET}@example.com/a")
    config = home.project / ".git/config"
    copy = stage(home, config, view=config.read_text().replace(SECRET, SENTINEL))
    home.bare(f"git config -f {copy} core.pager less; git config -f {copy} --rename-section remote.origin remote.upstream")
    home.bare("git config core.editor vi; touch .git/config.lock")
    assert SECRET not in review(home)
    assert "git has locked it" in review(home, "--apply", status=1)
    home.bare("rm .git/config.lock")
    review(home, "--apply")
    assert home.bare("git config core.pager; git config core.editor; git remote; git config remote.upstream.url").split() == [
        "less", "vi", "upstream", f"https://x:{SECRET}@example.com/a"]


def test_diff_shows_modes_links_and_invisible_characters(home):
    home.write("project/.husky/old", "a\n")
    home.write("project/.husky/mode", "a\n")
    copy = stage(home, ".husky")
    home.write(copy / "a\n\x1b[2J\u202e", "x\r\x1b[K\u2066\0\x9b\ty".encode() + b"\xff", 0o755)
    home.bare(f"cd {copy}; rm old; chmod 755 mode; ln -s ~/target link; mkfifo fifo")
    assert review(home).split("\n\n")[:-1] == [
        "staged .husky/old\nold file, mode 644\n@@ -1,1 +0,0 @@\n-a",
        "staged .husky/a\\x0a\\x1b[2J\\u{202e}\nnew file, mode 755\n@@ -0,0 +1,1 @@\n"
        "+x\\x0d\\x1b[K\\u{2066}\\x00\\u{9b}\ty\\xff\n\\ No newline at end of file",
        f"staged .husky/link\nnew symbolic link to {home.path}/target",
        "staged .husky/mode\nold file, mode 644\nnew file, mode 755"]
    review(home, "--apply")
    assert home.bare("cd .husky; stat -c '%F %a' *").splitlines() == ["regular file 755", "symbolic link 777", "regular file 755"]
    assert list_staged(home) == []


def test_apply_merges_lines_into_new_inode(home):
    text = "".join(f"{number}\n" for number in range(20))
    host = home.write("project/.vscode/tasks", text, 0o600)
    home.write(stage(home, ".vscode") / "tasks", text.replace("\n2\n", "\nsession\n"), 0o600)
    home.write(host, text.replace("\n15\n", "\nhost\n"), 0o640)
    os.link(host, home.path / "hard-link")
    assert "@@ -1,6 +1,6 @@\n 0\n 1\n-2\n+session\n 3\n 4\n 5\n\n" in review(home, "--apply")
    assert host.read_text() == text.replace("\n2\n", "\nsession\n").replace("\n15\n", "\nhost\n")
    assert host.stat().st_mode & 0o777 == 0o640
    assert "session" not in (home.path / "hard-link").read_text()


def test_conflict_keeps_both_versions(home):
    host = home.write("project/.mcp.json", "[1]\n")
    copy = stage(home, ".mcp.json", "[2]\n")
    home.write(host, "[3]\n")
    assert f"! conflict: the host's file differs at line 1\n! the session's version is {copy}\n" in review(home)
    review(home, "--apply", status=1)
    assert (host.read_text(), copy.read_text()) == ("[3]\n", "[2]\n")
    review(home, "--discard", ".mcp.json")
    assert (host.read_text(), list_staged(home)) == ("[3]\n", [])


def test_apply_refuses_what_last_review_did_not_show(home):
    copy = stage(home, ".husky/")
    for name in "changed", "mode", "repeated", "reviewed":
        home.write(copy / name)
    review(home)
    review(home, "--discard", ".husky/repeated")
    home.bare(f"cd {copy}; echo more >>changed; chmod +x mode; cp reviewed repeated; cp reviewed added")
    for _ in range(2):
        assert review(home, "--apply", status=1).count("the last review did not show this version") == 4
    assert os.listdir(home.project / ".husky") == ["reviewed"]
    review(home)
    review(home, "--apply")
    assert len(os.listdir(home.project / ".husky")) == 5


def test_paths_select_files_in_staged_directory(home):
    home.write("project/.vscode/deleted/file")
    copy = stage(home, ".vscode")
    home.bare(f"cd {copy}; rm -r deleted; mkdir new; echo a | tee new/a new/ab")
    review(home, "--apply", ".vscode/new/a")
    assert os.listdir(home.project / ".vscode/new") == ["a"]
    home.bare("cd /; credguard review --project ~/project --discard ~/project/.vscode/deleted/file")
    assert (copy / "deleted/file").read_text() == "content\n"
    assert "no change is staged at" in review(home, "--discard", ".vscode/n", status=1)
    assert "no empty PATH" in review(home, "--discard", "", status=2)
    assert list_staged(home) == [".vscode/new/ab"]


@pytest.mark.parametrize("script, problem", [
    ("rm -r a", "its directory no longer exists"),
    ("rm -r a; ln -s ~/outside a", "a directory above it is now a symbolic link"),
    ("ln -s ~/outside/file a/.mcp.json", "conflict"),
    ("mkfifo a/.mcp.json", "special file"),
])
def test_replaced_host_path_is_refused_and_can_be_discarded(home, script, problem):
    home.bare("mkdir a ~/outside")
    stage(home, "a/.mcp.json", "{}")
    home.bare(script)
    assert problem in review(home)
    assert problem in review(home, "--apply", status=1)
    assert os.listdir(home.path / "outside") == []
    review(home, "--discard", "a/.mcp.json")
    assert list_staged(home) == []


def test_unreadable_entry_does_not_block_others(home):
    home.bare(f"mkdir -m 0 {stage(home, '.husky/')}/closed")
    stage(home, ".mcp.json", "{}")
    assert "cannot read the session's version" in review(home, "--apply", status=1)
    assert (home.project / ".mcp.json").read_text() == "{}"
    review(home, "--discard")
    assert list_staged(home) == []


def test_apply_to_another_mount_leaves_no_temporary_file(home):
    home.bare("mkdir mounted")
    assert home.execute("mount", "--bind", "mounted", "mounted", user=0, group=0).returncode == 0
    stage(home, "mounted/.mcp.json", "{}")
    review(home, "--apply")
    assert home.bare("cd mounted; ls -A; cat .mcp.json") == ".mcp.json\n{}"


DOTENV = "API_TOKEN={token}\nDB_PASSWORD={password}\nDB_URL=postgres://u:{encoded}@db/a\nPORT=1\n"
REAL_VALUES = {"token": SECRET, "password": "'p@ss $word'", "encoded": "p%40ss9word"}
SENTINELS = {"token": SENTINEL, "password": f"'{PASSWORD_SENTINEL}'", "encoded": PASSWORD_SENTINEL[::-1]}


def stage_dotenv(home, edited):
    home.write("project/.env", DOTENV.format(**REAL_VALUES))
    stage(home, ".env", edited.format(**SENTINELS), view=DOTENV.format(**SENTINELS))


@pytest.mark.parametrize("old, new", [
    ("PORT=1", "PORT=2"), ("API_TOKEN", "OTHER_TOKEN"), ("PORT=1", "PORT=1\nCOPY={token}"), ("API_TOKEN", "# API_TOKEN"),
    ("db/a", "db/b"), ("API_TOKEN={token}\n", ""), ("{token}", OTHER_SECRET), ("DB_PASSWORD", "PG_PASSWORD"),
])
def test_dotenv_apply_restores_real_values(home, old, new):
    edited = DOTENV.replace(old, new)
    stage_dotenv(home, edited)
    home.bare("sed -i 1iHOST=a .env")
    diff = review(home)
    assert "\n@@ " in diff
    assert not any(value in diff for value in [*REAL_VALUES.values(), OTHER_SECRET, SENTINEL, PASSWORD_SENTINEL])
    review(home, "--apply")
    assert (home.project / ".env").read_text() == "HOST=a\n" + edited.format(**REAL_VALUES)


@pytest.mark.parametrize("addition, host_script", [
    ("GREETING={password}", ":"), ("GREETING=hello-{encoded}", ":"), (f'OTHER_PASSWORD="{PASSWORD_SENTINEL}"', ":"),
    ("COPY={token}", "sed -i /API_TOKEN/d .env"), ("NEW=1", "echo NEW=2 >>.env"),
])
def test_dotenv_apply_refuses_exposure_stale_sentinel_and_conflict(home, addition, host_script):
    stage_dotenv(home, DOTENV + addition + "\n")
    before = home.bare(f"{host_script}; cat .env")
    assert "! conflict: " in review(home, "--apply", status=1)
    assert (home.project / ".env").read_text() == before


@pytest.mark.parametrize("name", [".env", ".flaskenv"])
def test_dotenv_round_trip_through_view_of_real_session(home, name):
    text = (f"DB_PASSWORD='p@ss9$word'\nDB_URL=postgres://u:p%40ss9%24word@db/a\nAPI_TOKEN={SECRET}\n"
            "APP_KEY=base64:q83vEjRWeJq83vEjRWeJq83vEjRWeJq83vEjRWeJq80=\nCLIENT_SECRET=3f2b8c1e-7d4a-4b6e-9c1f-5a8d2e7b4c90\n"
            'CLIENT_COPY=3f2b8c1e-7d4a-4b6e-9c1f-5a8d2e7b4c90\nQUOTED_SECRET="a8\\"Kq2\\nZx7"\n'
            'PRIVATE_KEY="-----BEGIN PRIVATE KEY-----\nMC4CAQAwBQYDK2VwBCIEIMade0Up1For2Tests\n-----END PRIVATE KEY-----"\n')
    host = home.write(home.project / name, text)
    view = home.output(f"cat {name}")
    assert not any(part in view for part in ["ss9", SECRET, "q83v", "3f2b8c1e", "Kq2", "Made0Up"])

    def edit(original):
        return original.replace("@db/a", "@db/b").replace("API_", "GH_").replace("APP_", "export APP_") + "PORT=1\n"

    stage(home, host, edit(view), view=view)
    review(home, "--apply")
    assert host.read_text() == edit(text)


def test_apply_refuses_edit_that_unmasks_withheld_secret(home):
    template = '{{"args": [\n"{}",\n"{}"\n]}}\n'
    host = home.write("project/.mcp.json", template.format("--api-key", PASSWORD_SENTINEL))
    stage(home, host, template.format("--name", ""), view=template.format("--api-key", ""))
    assert "would no longer be masked" in review(home, "--apply", status=1)
    stage(home, host, template.format("--token", ""), view=template.format("--api-key", ""))
    review(home, "--apply")
    assert host.read_text() == template.format("--token", PASSWORD_SENTINEL)


def test_exit_summary_names_staged_paths(home):
    assert "review" not in home.run("true").stderr
    stage(home, ".mcp.json", "{}")
    assert "run `credguard review` to see the staged changes to .mcp.json\n" in home.run("true").stderr


def test_review_is_refused_inside_session(home):
    stage(home, ".mcp.json", "{}")
    home.refuses("credguard review --apply", "only outside a session")
