"""The copies of config files while the host changes the real ones, with and without the kernel guard."""

import contextlib
import time

import pytest
from support.home import SECRET
from support.machine import USER, eventually

REPETITIONS = 40
# Reads the files until `stop` exists, and keeps each distinct content.
READER = """
import os, sys
contents = set()
open("ready", "w").close()
while not os.path.exists("stop"):
    for path in sys.argv[1:]:
        try:
            with open(os.path.expanduser(path)) as file:
                contents.add(file.read())
        except OSError:
            pass
open("contents.part", "w").write("".join(contents))
os.rename("contents.part", "contents")
"""


@pytest.fixture
def start(sessions):
    def start_shell():
        if sessions.backend == "ns":
            return sessions.start()
        return sessions.shell(["credguard", "run", "--backend", "bpf", "--user", USER, "--"], uid=0)
    return start_shell


@contextlib.contextmanager
def read_in_loop(home, shell, paths):
    home.write("project/reader.py", READER)
    shell.allows(f"/usr/bin/python3 reader.py {paths} >/dev/null 2>&1 &")
    eventually((home.project / "ready").exists, 120)
    yield
    (home.project / "stop").touch()
    eventually((home.project / "contents").exists)


@pytest.mark.parametrize("config, option", [("~/.gitconfig", "--global"), (".git/config", "--local")])
def test_git_config_on_the_host_never_shows_the_real_file_or_its_lock(home, start, config, option):
    home.bare(f"git init -q; git config {option} remote.origin.url https://me:{SECRET}@example.com/repository")
    shell = start()
    with read_in_loop(home, shell, f"{config} {config}.lock"):
        home.bare(f"for number in $(seq {REPETITIONS}); do git config {option} test.number $number; done")
    contents = (home.project / "contents").read_text()
    assert "example.com/repository" in contents
    assert SECRET not in contents
    eventually(lambda: shell("git config test.number") == (0, f"{REPETITIONS}\n"))


def test_git_credential_approve_never_shows_its_lock(home, start):
    shell = start()
    approve = f"printf 'url=https://me:{SECRET}@host%s.example\\n' $number | git -c credential.helper=store credential approve"
    with read_in_loop(home, shell, "~/.git-credentials ~/.git-credentials.lock"):
        home.bare(f"for number in $(seq {REPETITIONS}); do {approve}; done")
    assert SECRET in (home.path / ".git-credentials").read_text()
    assert SECRET not in (home.project / "contents").read_text()


@pytest.mark.parametrize("name, line", [
    (".bashrc", f"export A_TOKEN={SECRET} ADDED=yes"),
    (".zshrc", f"export A_TOKEN={SECRET} ADDED=yes"),
    ("project/.git/config", f"[ADDED] url = https://{SECRET}@example.com"),
], ids=["existing", "new", "in the project"])
def test_a_token_added_mid_session_is_never_shown(home, start, name, line):
    home.write(".bashrc", "export EDITOR=vi\n")
    home.bare("git init -q")
    shell = start()
    with read_in_loop(home, shell, f"~/{name}"):
        home.bare(f"echo '{line}' >>~/{name}")
        eventually(lambda: "ADDED" in shell(f"cat ~/{name}")[1])
    assert SECRET not in (home.project / "contents").read_text() + shell.allows(f"cat ~/{name}")


def test_a_file_that_comes_to_be_sourced_is_hidden(home, start):
    home.write(".bashrc", "")
    shell = start()
    home.bare(f"echo 'export A_TOKEN={SECRET}' >~/tokens; echo '. ~/tokens' >>~/.bashrc")
    eventually(lambda: shell("cat ~/tokens") == (0, "export A_TOKEN=''\n"))


def test_a_new_deny_covers_a_copy(home, start):
    home.write(".bashrc", "export EDITOR=vi\n")
    shell = start()
    shell.allows("cat ~/.bashrc")
    home.settings({"filesystem": {"denyRead": ["~/.bashrc"]}})
    shell.soon_refuses("cat ~/.bashrc")


@pytest.mark.parametrize("target", [".netrc", ".gitconfig"])
def test_a_planted_link_does_not_turn_another_file_into_its_copy(home, start, target):
    home.write(target, f"[http]\npassword = hunter22 # {SECRET}\n")
    home.write(".bashrc", "")
    shell = start()
    shell.allows(f"ln -s ~/{target} .envrc")
    for number in range(2):  # by the second change, the reload that the link causes is over
        home.write(".bashrc", f"echo {number}\n")
        eventually(lambda: shell("cat ~/.bashrc") == (0, f"echo {number}\n"))
        time.sleep(0.3)
    assert "hunter22" not in shell(f"cat .envrc ~/{target}")[1]


def test_a_checkout_of_a_committed_secret_leaves_the_tree_clean(home, start):
    commit = "git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m m"
    home.bare(f"git init -qb main; {commit}; git switch -qc other; echo export A_TOKEN={SECRET} >.envrc; git add -A; {commit}")
    shell = start()
    assert shell.allows("for branch in main other main other; do git switch -q $branch; sleep 0.2; done; git status --porcelain") == ""


def test_a_file_in_a_new_directory_is_hidden(home, start):
    shell = start()
    home.write("project/.cursor/mcp.json", f'{{"env": {{"A_TOKEN": "{SECRET}"}}}}')
    eventually(lambda: shell("cat .cursor/mcp.json") == (0, '{"env": {"A_TOKEN": ""}}'))
