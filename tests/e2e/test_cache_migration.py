"""The caches and agents' history that earlier versions kept in ~/.cache/credguard move into the private home."""

import itertools
import os
import subprocess

import pytest
from support.machine import UID, USER, root

OLD_FILES = {".cache/tool/item": "cached", ".npm/item": "packed", "go/pkg/mod/a/a.go": "module", "codex/history.jsonl": "codex",
             "gemini/.gemini/tmp/chat": "gemini"}
READ_SCRIPT = "cd; cat .cache/tool/item .npm/item go/pkg/mod/a/a.go .codex/history.jsonl .gemini/tmp/chat .npm/link"
EXPECTED_OUTPUT = "".join(OLD_FILES.values()) + "packed"


@pytest.fixture(params=["one file system", "two file systems"])
def store(request, home):
    """The path of the project's old store, which does not exist yet."""
    home.output("true")
    home.bare("mkdir -p ~/.cache")
    if request.param == "two file systems":
        root(f"mount -t tmpfs -o uid={UID},gid={UID},mode=700 tmpfs {home.path}/.cache")
    return home.path / ".cache/credguard" / get_private_home(home).name


def get_private_home(home):
    (path,) = home.path.glob(".local/state/*/homes/*")
    return path


def fill_store(home, store):
    for name, content in OLD_FILES.items():
        home.write(store / name, content)
    home.bare(f"cd {store}; ln -s item .npm/link; ln -s ~/.codex/config.toml codex; chmod -R a-w go/pkg/mod/a")


def test_concurrent_sessions_both_see_the_migrated_files(home, store):
    fill_store(home, store)
    command = ["credguard", "run", "-c", READ_SCRIPT]
    processes = [subprocess.Popen(command, **home.as_user(stdout=subprocess.PIPE, stderr=subprocess.STDOUT)) for _ in range(2)]
    assert [process.communicate()[0] for process in processes] == [EXPECTED_OUTPUT] * 2
    assert not store.parent.exists()
    assert not os.path.lexists(get_private_home(home) / ".codex/config.toml")


def test_next_session_completes_a_killed_migration(home, store):
    for call in "renameat", "sendfile", "unlinkat":
        for call_number in itertools.count(1, 2):
            root(f"find {get_private_home(home)} -mindepth 1 -delete")
            fill_store(home, store)
            home.execute("strace", "-u", USER, "-o", "/dev/null", "-e", f"inject={call}:signal=KILL:when={call_number}",
                         "credguard", "run", "true", user=0, group=0)
            was_interrupted = store.exists()
            assert home.output(READ_SCRIPT) == EXPECTED_OUTPUT
            assert not store.exists()
            assert list(get_private_home(home).rglob("*migrat*")) == []
            if not was_interrupted:
                break
        assert call_number > 1 or call != "renameat"


def test_both_versions_of_a_file_are_kept_and_no_link_is_followed(home, store):
    home.write("outside/file")
    home.output("mkdir ~/.codex; echo new >~/.codex/history.jsonl; ln -s ~/outside ~/go")
    fill_store(home, store)
    assert home.output("cat ~/.codex/history.jsonl ~/.codex/history.jsonl.migrated-* ~/go.migrated-*/pkg/mod/a/a.go") == "new\ncodexmodule"
    assert os.listdir(home.path / "outside") == ["file"]


def test_cache_outside_the_home_is_migrated(home):
    cache_directory = home.path.parent.parent / "relocated-cache"
    home.env["XDG_CACHE_HOME"] = str(cache_directory)
    root(f"install -d -o {UID} -g {UID} {cache_directory}")
    home.output("true")
    home.write(f"{cache_directory}/credguard/{get_private_home(home).name}{cache_directory}/item", "cached")
    assert home.output("cat $XDG_CACHE_HOME/item") == "cached"
    cache_directory.rmdir()
