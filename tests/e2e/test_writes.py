"""Under `run`, writes stay in the project and the session's temp directory."""

import pathlib

import pytest
from support.machine import eventually

COMMIT = "git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m m"


def test_the_project_is_writable_and_the_rest_is_not(home, open_home):
    home.output("mkdir made; echo text >made/file")
    assert (home.project / "made/file").read_text() == "text\n"
    home.refuses("touch ~/outside", "Read-only")


@pytest.mark.parametrize("directory", ["/tmp", "/var/tmp", "/dev/shm"])
def test_temp_directories_are_the_session_s_own(home, directory):
    name = home.output(f"mktemp -p {directory}").strip()
    assert home.execute("test", "-e", name).returncode == 1
    assert home.output(f"find {directory} -mindepth 1").split() == ([] if directory == "/dev/shm" else [name])


def test_allow_write_opens_a_directory_and_deny_write_beats_it(home):
    home.write("cache/kept/file")
    home.settings({"filesystem": {"allowWrite": ["~/cache"], "denyWrite": ["~/cache/kept"]}})
    home.output("touch ~/cache/new")
    home.refuses("touch ~/cache/kept/new")


def test_a_session_leaves_the_tree_as_it_found_it(home):
    home.bare("git init -q; echo 1 >file")
    before = home.bare("find . | sort")
    assert home.output("git status --porcelain") == "?? file\n"
    assert home.bare("find . | sort") == before


def test_overlapping_sessions_share_a_staged_file(home, sessions):
    first, second = sessions.start(), sessions.start()
    first.allows("echo 1 >.mcp.json")
    second.allows("echo 2 >>.mcp.json")
    first.close()
    second.soon_allows("grep -q 1 .mcp.json; grep -q 2 .mcp.json")
    second.close()
    assert not list(home.project.iterdir())


def test_everyday_git_works(home):
    home.bare(f"git init -q; git config user.name t; git config user.email t@example.com; {COMMIT}")
    home.output(f"echo 1 >a; git add -A; {COMMIT}; echo 2 >b; git stash -uq; git stash pop -q; git gc -q")
    assert home.bare("git ls-files; git status --porcelain") == "a\n?? b\n"


def test_committing_works_in_a_linked_worktree(home):
    home.bare(f"git init -q ~/main; cd ~/main; {COMMIT}; git worktree add -q ~/project")
    home.output(f"echo 1 >a; git add -A; {COMMIT}")
    assert home.bare("git ls-files") == "a\n"
    home.output("touch ~/main/.git/hooks/pre-commit")
    assert not (home.path / "main/.git/hooks/pre-commit").exists()


def test_a_second_mount_namespace_is_refused(home):
    home.refuses("unshare -Urm true")


def test_an_allow_write_that_is_removed_ends(home, open_home, sessions):
    home.write("cache/file")
    shell = sessions.start({"filesystem": {"allowWrite": ["~/cache"]}})
    shell.allows("touch ~/cache/new")
    home.settings({})
    eventually(lambda: shell("touch ~/cache/new")[0])
    shell.refuses("touch ~/cache/new", "Read-only")


def test_reloads_leak_no_descriptor(home, open_home, sessions):
    home.write("project/.claude/notes")
    home.bare("touch ~/file{0..5}")
    shell = sessions.start({})
    descriptors = pathlib.Path("/proc", pathlib.Path(f"/proc/{shell.process.pid}/task/{shell.process.pid}/children").read_text().split()[0], "fd")
    counts = []
    for number in range(6):
        home.settings({"filesystem": {"denyRead": [f"~/file{number}"]}})
        shell.soon_refuses(f"cat ~/file{number}")
        counts.append(len(list(descriptors.iterdir())))
    assert min(counts[3:]) <= counts[0]
