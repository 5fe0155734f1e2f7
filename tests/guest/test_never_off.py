"""Enforcement has no gap, whatever happens to credguard's processes."""

import pathlib
import subprocess

import pytest
from support.home import denying
from support.machine import PATH, eventually, root
from support.sessions import as_root, kill_daemon, status_of

PINS = pathlib.Path("/sys/fs/bpf/credguard/v1")


@pytest.fixture
def shell(home, sessions):
    home.write("token")
    home.write("other")
    return sessions.start(denying("~/token"))


def pretend_another_build():
    [programs] = PINS.glob("programs-*")
    programs.rename(PINS / "programs-earlier")


def test_no_read_succeeds_while_the_daemon_is_killed_and_restarted(home, sessions, shell):
    with shell.spinning_on("~/token"):
        kill_daemon()
        status = as_root("status")
        assert status.returncode == 1 and "not running" in status.stdout
        home.settings(denying("~/token", "~/other"))
        sessions.attach()
    shell.soon_refuses("cat ~/other")


def test_no_read_succeeds_during_an_upgrade(sessions, shell):
    pretend_another_build()
    with shell.spinning_on("~/token"):
        sessions.attach()
    assert [path.name != "programs-earlier" for path in PINS.glob("programs-*")] == [True]
    eventually(lambda: root("bpftool prog show").count("name on_file_open") == 1)
    shell.refuses("cat ~/token")


def test_an_upgrade_that_is_killed_leaves_the_guard_whole(home, sessions, shell):
    pretend_another_build()
    with shell.spinning_on("~/token"):
        with subprocess.Popen(["credguard", "attach", "--cgroup", sessions.cgroup()], env={"PATH": PATH}) as attach:
            eventually(lambda: list(PINS.glob("staging/*")), 240)
            attach.kill()
    sessions.attach()
    assert not list(PINS.glob("staging")) and len(list(PINS.glob("programs-*"))) == 1


def test_a_change_takes_effect_all_at_once(home, sessions, shell):
    """Both policies deny the token, by different rules."""
    home.write("store/token")
    policies = [denying("~/store"), {"filesystem": {"denyRead": ["~"], "allowRead": [".", "~/other"]}}]
    home.settings(policies[0])
    sessions.attach(shell.cgroup)
    with shell.spinning_on("~/store/token"):
        for number in range(1, 7):
            home.settings(policies[number % 2])
            sessions.attach(shell.cgroup)


def test_status_names_settings_that_are_not_in_force(home, shell):
    home.write(".claude/settings.json", "{")
    assert "ends too early" in eventually(lambda: status_of(shell.cgroup).get("problem"))
    assert as_root("status").returncode == 1
    home.settings({})
    eventually(lambda: "problem" not in status_of(shell.cgroup))


def test_two_attaches_at_once_both_hold(home, sessions, shell):
    cgroups = [sessions.cgroup() for _ in range(2)]
    root(" ".join(f"credguard attach --user tester --cgroup {cgroup} &" for cgroup in cgroups) + " wait -n; wait -n", cwd=home.project)
    for cgroup in cgroups:
        sessions.shell(cgroup=cgroup).refuses("cat ~/token")
