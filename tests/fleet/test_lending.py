"""`run` by a user who is not root, where the daemon runs."""

import json
import sys

from support.home import SECRET, denying
from support.machine import eventually
from support.sessions import CGROUPS, as_root

# A client of its own making. It prints the daemon's answers.
CLIENT = r"""
import os, socket
def ask(rules):
    channel = socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET)
    channel.connect("/run/credguard/run-1")
    os.write(fd := os.memfd_create("rules"), rules)
    os.lseek(fd, 0, 0)
    socket.send_fds(channel, [b"R"], [fd])
    text, fds, *_ = socket.recv_fds(channel, 999, 1)
    print(text.decode())
    return channel, fds
rule = b"\1\4\0\0\0\0/etc/sudoers\0\0file\0"
for bad in b"", b"\0\x40", b"\0\0" + rule[:-1], b"\0\0" + rule * 20001:
    ask(bad)
channel, [entry] = ask(b"\0\0" + rule)
os.write(entry, b"0")
print("entered:", os.read(entry, 1), "credguard" in open("/proc/self/cgroup").read())
"""


def test_a_user_gets_the_kernel_guard_and_only_their_own_events(home, open_home, sessions, daemon):
    assert "root or a running daemon" in home.run("true", "--backend", "bpf").stderr
    daemon.configure({"select": {"cgroup": "/nothing"}})
    daemon.start()
    home.settings(denying("**/.env"))
    home.write("other")
    events = home.path / "events"
    shell = sessions.shell(["credguard", "run", "--events", events, "--"])
    assert "credguard-run-" in shell.allows("cat /proc/self/cgroup"), shell.greeting
    with shell.spinning_on(".env"):
        home.write("project/.env")
        home.bare("sleep 0.2")

    home.env["GH_TOKEN"] = SECRET
    audited = home.run("cat .env", "--audit")
    assert audited.stdout == "content\n" and "would withhold GH_TOKEN" in audited.stderr
    assert f"would block reading {home.project}/.env" in audited.stderr

    daemon.stop()
    home.settings(denying("~/other"))
    shell.soon_refuses("cat ~/other")
    shell.allows("cat .env")
    shell.close()
    assert {(event["action"], event["target"]) for event in map(json.loads, events.read_text().splitlines()) if event["kind"] == "read"} == {
        ("deny", f"{home.project}/.env"), ("deny", f"{home.path}/other")}
    eventually(lambda: not list(CGROUPS.glob("credguard-run-*")) and "run-" not in as_root("status").stdout)


def test_the_daemon_refuses_bad_rules_and_a_process_that_could_gain_privileges(home, daemon):
    daemon.configure({"select": {"cgroup": "/nothing"}})
    daemon.start()
    *refused, granted, entered = home.execute(sys.executable, "-c", CLIENT).stdout.splitlines()
    assert [answer[0] for answer in refused] == ["F"] * 4 and "20,000" in refused[3]
    assert granted.startswith("Grun-") and entered == "entered: b'' False"
