"""A running session keeps the denies of a settings file that is removed or emptied."""

import json

import pytest
from support.home import MANAGED, denying
from support.machine import eventually

REMOVALS = {
    "removed": lambda path: path.unlink(),
    "emptied": lambda path: path.write_text(""),
    "blank": lambda path: path.write_text("\ufeff\r\n"),
}


@pytest.fixture(autouse=True)
def create_files(home):
    for name in "kept", "other", "store/hidden", "store/shown":
        home.write(name)


def wait_for_notice(sessions, shell, path):
    expected = f"still hold; to lift them, write {{}} to {path}"
    eventually(lambda: any(event["rule"].endswith(expected) for event in sessions.events(shell)))


@pytest.mark.parametrize("name, removal", [
    (".claude/settings.json", "removed"), (".claude/settings.json", "emptied"), (".claude/settings.json", "blank"),
    ("project/.claude/settings.local.json", "removed"), ("flag.json", "removed"), (MANAGED / "managed-settings.d/10.json", "removed"),
])
def test_denies_hold_until_the_file_is_written_again(home, sessions, name, removal):
    path = home.write(name, json.dumps({"sandbox": denying("~/kept")}))
    shell = sessions.start(None, *(["--settings", path] if name == "flag.json" else []))
    REMOVALS[removal](path)
    # Changes to other files still apply, and this one shows that a reload has happened.
    home.settings(denying("~/other"), "managed")
    shell.soon_refuses("cat ~/other")
    shell.refuses("cat ~/kept")
    wait_for_notice(sessions, shell, path)
    home.write(name, "{}")
    shell.soon_allows("cat ~/kept")


def test_allows_of_a_removed_file_end(home, sessions):
    path = home.settings({"filesystem": {"allowRead": ["~/store/shown"]}}, "flag")
    shell = sessions.start({"filesystem": {"denyRead": ["~/store"]}}, "--settings", path)
    shell.allows("cat ~/store/shown")
    path.unlink()
    shell.soon_refuses("cat ~/store/shown")


def test_deny_of_a_removed_file_keeps_its_exceptions(home, sessions):
    shell = sessions.start({"filesystem": {"denyRead": ["~/store"], "allowRead": ["~/store/shown"]}})
    path = home.path / ".claude/settings.json"
    path.unlink()
    wait_for_notice(sessions, shell, path)
    home.settings(denying("~/other"), "managed")
    shell.soon_refuses("cat ~/other")
    shell.refuses("cat ~/store/hidden")
    shell.allows("cat ~/store/shown")


def test_host_lists_of_a_removed_file_hold(home, sessions, web):
    web.start_dns()
    home.settings({"network": {"allowedDomains": ["*.github.com"]}}, "managed")
    shell = sessions.start({"network": {"deniedDomains": ["uploads.github.com"]}})
    path = home.path / ".claude/settings.json"
    path.unlink()
    wait_for_notice(sessions, shell, path)
    home.settings({"network": {"allowedDomains": ["*.github.com", "packages.example.com"]}}, "managed")
    shell.soon_allows("curl -sSf http://packages.example.com/")
    shell.refuses("curl -sSf http://uploads.github.com/", "curl")
