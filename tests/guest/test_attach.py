"""attach and detach, on a kernel that runs BPF-LSM programs."""

import json

import pytest
from support.home import EXAMPLE, SECRET, denying
from support.sessions import as_root


@pytest.fixture(autouse=True)
def token(home):
    home.write("token")
    home.settings(denying("~/token"))


def test_a_running_shell_is_guarded_from_attach_to_detach(sessions):
    shell = sessions.shell(cgroup=sessions.cgroup())
    shell.allows("cat ~/token")
    sessions.attach(shell.cgroup)
    shell.refuses("cat ~/token")
    assert as_root("detach", "--cgroup", f"/{shell.cgroup.name}").returncode == 0
    shell.allows("cat ~/token")
    again = as_root("detach", "--cgroup", shell.cgroup)
    assert again.returncode == 1 and "is not attached" in again.stderr


def test_cgroups_below_are_guarded_and_others_are_not(sessions):
    tagged = sessions.attach()
    sessions.shell(cgroup=sessions.cgroup(sessions.cgroup(tagged))).refuses("cat ~/token")
    sessions.shell(cgroup=sessions.cgroup()).allows("cat ~/token")


def test_root_is_refused_too(home, sessions):
    sessions.shell(cgroup=sessions.attach(), uid=0).refuses("cat ~/token")


def test_nested_tags_add_up(home, sessions):
    home.write("inner")
    home.write("outer")
    outer = sessions.attach(None, "--settings", home.write("outer.json", json.dumps({"sandbox": denying("~/outer")})))
    extra = home.settings({"filesystem": {"allowRead": ["~/outer"]}, **denying("~/inner")}, "flag")
    inner = sessions.shell(cgroup=sessions.attach(sessions.cgroup(outer), "--settings", extra))
    inner.refuses("cat ~/inner")
    inner.refuses("cat ~/outer")
    sessions.shell(cgroup=sessions.cgroup(outer)).allows("cat ~/inner")


def test_attaching_again_replaces_the_policy(home, sessions):
    home.write("second")
    shell = sessions.start()
    home.settings(denying("~/second"))
    sessions.attach(shell.cgroup)
    shell.refuses("cat ~/second")
    shell.allows("cat ~/token")


def test_other_writes_and_the_agent_s_sign_in_are_left_alone(home, sessions):
    home.write(".claude/.credentials.json")
    sessions.start().allows("touch ~/anywhere; cat ~/.claude/.credentials.json")


def test_a_held_variable_stops_attach_unless_kept(home, sessions):
    home.settings(EXAMPLE | {"credentials": EXAMPLE["credentials"] | {"files": [{"path": "~/token", "mode": "mask"}]}})
    home.env["GH_TOKEN"] = SECRET
    top = sessions.cgroup()
    shell = sessions.shell(cgroup=sessions.cgroup(top))
    done = sessions.try_attach(top)
    assert done.returncode == 1 and SECRET not in done.stderr
    assert all(word in done.stderr for word in ["GH_TOKEN", "credguard run", "--keep-env"])
    shell.allows("cat ~/token")
    assert "denied, not masked" in sessions.try_attach(top, "--keep-env").stderr
    shell.refuses("cat ~/token")


def test_bad_settings_change_nothing(home, sessions):
    shell = sessions.start()
    home.write(".claude/settings.json", "{,}")
    assert sessions.try_attach(shell.cgroup).returncode == 2
    shell.refuses("cat ~/token")


def test_only_root_attaches_and_never_to_the_root_cgroup(home, sessions):
    done = home.execute("credguard", "attach", "--cgroup", sessions.cgroup())
    assert done.returncode == 1 and "needs root" in done.stderr
    assert "root cgroup" in sessions.try_attach("/").stderr


def test_the_network_is_left_alone_unless_hosts_are_listed(home, sessions, web):
    sessions.start().allows("curl -sS http://unlisted.example.net/")
