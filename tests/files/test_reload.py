"""Settings and links that change in the middle of a session."""

import json
import os
import time

import pytest
from support.home import MANAGED, denying
from support.machine import eventually


@pytest.fixture(autouse=True)
def files(home):
    for name in "kept", "first", "store/second", "project/third":
        home.write(name)


@pytest.mark.parametrize("scope", ["managed", "local", "user"])
def test_a_new_deny_takes_effect(home, sessions, scope):
    shell = sessions.start()
    shell.allows("cat ~/store/second third")
    home.settings(denying("~/store/second", "third"), scope)
    shell.soon_refuses("cat ~/store/second")
    shell.soon_refuses("cat third")


def test_a_new_drop_in_takes_effect(home, sessions):
    home.settings({}, "managed")
    shell = sessions.start()
    home.write(MANAGED / "managed-settings.d/10.json", json.dumps({"sandbox": denying("~/first")}))
    shell.soon_refuses("cat ~/first")


def test_a_linked_settings_file_is_followed_to_where_it_changes(home, sessions):
    home.write("dotfiles/v1/settings.json", "{}")
    home.write("dotfiles/v2/settings.json", json.dumps({"sandbox": denying("~/first")}))
    home.bare("mkdir ~/.claude; ln -s v1 ~/dotfiles/now; ln -s ../dotfiles/now/settings.json ~/.claude")
    shell = sessions.start()
    home.bare("ln -s v2 ~/dotfiles/next; mv -T ~/dotfiles/next ~/dotfiles/now")
    shell.soon_refuses("cat ~/first")


def test_a_deny_that_is_removed_is_lifted(home, sessions):
    shell = sessions.start(denying("~/first", "~/store", "third"))
    home.settings(denying())
    shell.soon_allows("cat ~/first ~/store/second third")


def test_denying_the_home_later_leaves_the_project_usable(home, sessions):
    shell = sessions.start(denying("third"))
    with shell.spinning_on("~/project/third"):
        home.settings({"filesystem": {"denyRead": ["~"], "allowRead": ["."]}, **denying("third")})
        time.sleep(1)
    shell.soon_refuses("cat ~/store/second")
    shell.allows("echo x >new; cat ~/project/new")


def test_removing_an_allow_closes_the_hole(home, sessions):
    shell = sessions.start({"filesystem": {"denyRead": ["~/store"], "allowRead": ["~/store/second"]}})
    shell.allows("cat ~/store/second")
    home.settings({"filesystem": {"denyRead": ["~/store"]}})
    shell.soon_refuses("cat ~/store/second")


@pytest.mark.parametrize("way", ["in place", "by rename", "after removing it"])
def test_no_read_succeeds_while_the_settings_are_saved(home, sessions, way):
    path = home.settings(denying("~/kept"))
    shell = sessions.start()
    with shell.spinning_on("~/kept"):
        for number in range(8):
            text = json.dumps({"sandbox": denying("~/kept", f"~/other{number}")})
            if way == "after removing it":
                path.unlink()
                time.sleep(0.1)
            with open(f"{path}.new" if way == "by rename" else path, "w") as file:
                time.sleep(0.1)
                file.write(text)
            os.replace(file.name, path)
            time.sleep(0.015 * number)
        home.settings(denying("~/kept", "~/first"))
    shell.soon_refuses("cat ~/first")


def test_invalid_settings_keep_the_last_good_policy_and_say_why(home, sessions):
    shell = sessions.start(denying("~/kept"))
    with shell.spinning_on("~/kept"):
        path = home.write(".claude/settings.json", '{"sandbox": {},}')
        time.sleep(1)
    event = eventually(lambda: [event for event in sessions.events(shell) if event["kind"] == "settings"])[0]
    shell.refuses("cat ~/kept")
    assert event["rule"].startswith(f"{path}:1:15: trailing commas")
    home.settings(denying("~/first"))
    shell.soon_refuses("cat ~/first")


def test_a_repointed_link_keeps_both_targets_denied(home, sessions):
    home.bare("ln -s first ~/.token")
    shell = sessions.start(denying("~/.token"))
    with shell.spinning_on("~/.token"):
        home.bare("ln -s store/second ~/.new; mv -T ~/.new ~/.token")
    shell.soon_refuses("cat ~/store/second")
    shell.refuses("cat ~/first")
