"""Audit, events, status, and `run` as root."""

import json
import pathlib
import subprocess

import pytest
from support.home import EXAMPLE, SECRET, denying
from support.machine import PATH, UID, eventually, root
from support.sessions import CGROUPS, as_root, kill_daemon, logged, status_of

LOG = pathlib.Path("/var/log/credguard")


@pytest.fixture(autouse=True)
def settings(home):
    home.write("store/key")
    home.bare("cp /usr/bin/true ~/store/tool")
    return home.settings(denying("~/store"))


def brief(events):
    return [(event["action"], event["kind"], event["target"]) for event in events]


def test_an_event_has_the_path_the_rule_its_source_and_the_process(home, sessions, settings):
    shell = sessions.start()
    pid = shell("echo $BASHPID; exec cat ~/store/key")[1].split()[0]
    [event] = sessions.events(shell)
    assert event.pop("time").endswith("Z")
    assert event == {"session": str(shell.cgroup), "action": "deny", "kind": "read", "target": f"{home.path}/store/key",
                     "rule": f"{home.path}/store", "source": f"{settings}:6", "pid": int(pid), "uid": UID, "exe": "/usr/bin/cat"}
    assert f"blocked reading {home.path}/store/key" in as_root("events").stdout


@pytest.mark.parametrize("action", ["deny", "audit"])
def test_each_attempt_is_one_event(home, sessions, action):
    shell = sessions.start(None, *["--audit"][:action == "audit"])
    scripts = ["cat ~/store/key", "cat ~/store/key", "env ~/store/tool", "echo x >~/store/new", "mv ~/store/key out"]
    assert [shell(script)[0] == 0 for script in scripts] == [action == "audit"] * 5
    assert brief(sessions.events(shell)) == [(action, kind, f"{home.path}/store/{name}") for kind, name in [
        ("read", "key"), ("read", "key"), ("exec", "tool"), ("write", "new"), ("write", "key")]]
    counters = status_of(shell.cgroup)
    assert (counters["denied"], counters["audited"]) == ((5, 0) if action == "deny" else (0, 5))


def test_audit_reports_the_network_by_address_and_leaves_it_alone(sessions, web):
    shell = sessions.start({"network": {"allowedDomains": ["api.github.com"]}}, "--audit")
    shell.allows("curl -sS http://unlisted.example.net/")
    assert ("audit", "net", "203.0.113.2:80") in brief(sessions.events(shell))


def test_audit_becomes_enforcement_by_attaching_again(sessions):
    shell = sessions.start(None, "--audit")
    assert status_of(shell.cgroup)["mode"] == "audit"
    sessions.attach(shell.cgroup)
    shell.refuses("cat ~/store/key")
    assert f"enforce {1:>10}" in as_root("status").stdout


def test_a_file_s_name_stays_text(home, sessions):
    home.write("store/a\x1b[2J\n\udcff")
    shell = sessions.start()
    shell("cat ~/store/a$'\\e[2J\\n\\xff'")
    assert sessions.events(shell)[0]["target"].endswith("a\\x1b[2J\\x0a\\xff")


def test_follow_prints_events_as_they_come(sessions):
    shell = sessions.start()
    with subprocess.Popen(["credguard", "events", "--follow", "--json"], stdout=subprocess.PIPE, env={"PATH": PATH}) as follower:
        shell("cat ~/store/key")
        assert any(json.loads(line)["session"] == str(shell.cgroup) for line in follower.stdout)
        follower.terminate()


def test_a_flood_with_no_daemon_drops_events_counts_them_and_changes_no_verdict(sessions):
    shell = sessions.start()
    kill_daemon()
    with shell.spinning_on("~/store/key"):
        eventually(lambda: status_of(shell.cgroup)["dropped"] > 0, 120)
    counters = status_of(shell.cgroup)
    assert len(sessions.events(shell)) == counters["denied"] - counters["dropped"]


def test_the_log_is_versioned_and_bounded(sessions):
    shell = sessions.start()
    shell("cat ~/store/key")
    sessions.events(shell)
    assert json.loads((LOG / "events.jsonl").read_text().splitlines()[0]) == {"credguard_events": 1}
    for _ in range(2):
        root(f"truncate -s 16M {LOG}/events.jsonl")
        shell("cat ~/store/key")
        assert len(sessions.events(shell)) == 2
    assert sorted(path.name for path in LOG.iterdir()) == ["events.1.jsonl", "events.jsonl"]
    (LOG / "events.1.jsonl").write_text('{"credguard_events":2}\n')
    assert "a later credguard" in as_root("events").stderr


def test_run_as_root_adds_the_kernel_guard(home, open_home, sessions, web):
    home.settings(EXAMPLE | {"credentials": EXAMPLE["credentials"] | denying("~/store")["credentials"],
                             "filesystem": {"denyWrite": ["dist"]}})
    home.write(".npmrc", "fund=false\n_authToken=madeUp\n")
    home.env["GH_TOKEN"] = SECRET
    done = sessions.run_as_root("--events", home.path / "events", "-c", """
        id -un; ls -A; cat ~/.npmrc ~/store/key; touch ~/outside dist; unshare -Urm echo nested
        curl -sS -H "Authorization: Bearer $GH_TOKEN" https://api.github.com/user; exit 3""")
    assert (done.returncode, done.stdout) == (3, 'tester\nfund=false\nnested\n{"login": "octo"}'), done.stderr
    assert f"blocked reading {home.path}/store/key" in done.stderr and "Read-only" in done.stderr
    assert set(brief(map(json.loads, (home.path / "events").read_text().splitlines()))) == {
        ("deny", "read", f"{home.path}/store/key"), ("deny", "write", f"{home.project}/dist"),
        ("inject", "env", "api.github.com:443")}
    assert not list(CGROUPS.glob("credguard-run-*"))


def test_backend_ns_leaves_the_kernel_out(sessions):
    done = sessions.run_as_root("--backend", "ns", "-c", "cat /proc/self/cgroup ~/store/key")
    assert done.stdout == "0::/\n" and "Permission denied" in done.stderr


def test_a_killed_run_leaves_no_cgroup(sessions):
    shell = sessions.shell(["credguard", "run", "--user", "tester", "--"], uid=0)
    shell.allows("grep credguard-run- /proc/self/cgroup")
    root("pkill -KILL -f '^credguard run'")
    eventually(lambda: not list(CGROUPS.glob("credguard-run-*")) and "credguard-run-" not in as_root("status").stdout)


def test_run_audit_changes_nothing_and_reports_everything(home, open_home, sessions, web):
    home.env["GITHUB_TOKEN"] = SECRET
    done = sessions.run_as_root("--audit", "--events", home.path / "events", "-c", """
        set -e; id -un; echo $GITHUB_TOKEN; cat ~/store/key; touch ~/outside inside $(mktemp -u); ls -A
        curl -sS http://unlisted.example.net/; exit 3""")
    assert (done.returncode, done.stdout) == (3, f"tester\n{SECRET}\ncontent\ninside\nhello\n"), done.stderr
    assert f"would block reading {home.path}/store/key" in done.stderr and SECRET not in done.stderr + str(logged())
    assert set(brief(map(json.loads, (home.path / "events").read_text().splitlines()))) == {
        ("audit", "env", "GITHUB_TOKEN"), ("audit", "read", f"{home.path}/store/key"),
        ("audit", "write", f"{home.path}/outside"), ("audit", "net", "203.0.113.2:80")}
