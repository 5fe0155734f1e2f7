"""Ways to a secret, or out of the guard, that need no open() of a denied file."""

import os
import pty
import socket
import subprocess

import pytest
from support.home import denying
from support.machine import UID, root
from support.sessions import CGROUPS


@pytest.fixture
def shell(home, sessions):
    home.write("conf/token")
    return sessions.start(denying("~/conf/token", "**/.env"))


@pytest.fixture
def root_shell(sessions, shell):
    return sessions.shell(cgroup=shell.cgroup, uid=0)


def test_exchanging_names_is_refused_both_ways(home, shell):
    home.write("project/mine")
    shell.refuses("access_probe exchange mine ~/conf/token; access_probe exchange mine ~/conf/token")
    shell.refuses("access_probe exchange ~/conf/token mine")


def test_a_directory_cannot_carry_a_later_match_out_of_reach(home, shell):
    home.write("project/app/.env")
    assert shell("mv app ~/out")[0] != 0
    assert "content" not in shell("cat ~/out/.env")[1]
    shell.allows("mv app renamed")
    home.bare("mv renamed ~/gone")


def test_a_link_cannot_be_planted_where_a_store_will_be(shell):
    shell.refuses("ln -s project ~/.docker")


def test_a_planted_link_does_not_redirect_an_allow(home, sessions):
    home.write("private/key")
    home.write("other")
    rules = {"filesystem": {"denyRead": ["~/private"], "allowRead": ["~/docs"]}}
    shell = sessions.start(rules)
    shell.allows("ln -s private/key ~/docs")
    home.settings(rules | denying("~/other"))
    shell.soon_refuses("cat ~/other")
    shell.refuses("cat ~/private/key")


def test_a_passed_descriptor_is_refused(home, sessions, shell):
    ours, theirs = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with ours, theirs, open(home.path / "conf/token") as denied, open("/etc/passwd") as plain:
        receiver = sessions.shell(cgroup=shell.cgroup, pass_fds=[theirs.fileno()])
        for file in denied, plain, denied:
            socket.send_fds(ours, [b"x"], [file.fileno()])
        script = f"access_probe receive {theirs.fileno()}"
        assert [receiver(script)[0] for _ in range(2)] == [1, 0]
        assert home.execute(*script.split(), pass_fds=[theirs.fileno()]).returncode == 0


@pytest.mark.parametrize("script", [
    "cat /proc/{}/environ", ": </proc/{}/mem", "ls /proc/{}/root/", "ls /proc/{}/cwd/", "readlink -v /proc/{}/fd/0",
    "access_probe memory {}", "access_probe descriptor {}", "kill -WINCH {0}; kill -URG {0}", "prlimit --pid {} --cpu=100000",
])
def test_a_process_outside_is_out_of_reach_and_one_inside_is_not(sessions, shell, script):
    root("echo 0 >/proc/sys/kernel/yama/ptrace_scope")
    shell.refuses(script.format(sessions.shell().process.pid), "")
    shell.allows(script.format(sessions.shell(cgroup=sessions.cgroup(shell.cgroup)).process.pid))


def test_ps_works_and_makes_no_event(sessions, shell):
    assert "python" in shell.allows("ps -e")
    assert not sessions.events(shell)


@pytest.mark.parametrize("script", ["echo $BASHPID >{}/cgroup.procs", "access_probe clone {}"])
def test_the_guard_cannot_be_shed(sessions, root_shell, script):
    root_shell.refuses(script.format(sessions.cgroup()), "")


@pytest.mark.parametrize("script", [
    "ls /sys/fs/bpf/credguard/v1", "access_probe bpf", "cat /var/log/credguard/*", "credguard status",
    f"cat /run/credguard/sessions/$(stat -c %i {CGROUPS}/idle).json",
    f"kill -HUP $(head -1 {CGROUPS}/credguard-daemon/cgroup.procs)", f"echo 0 >{CGROUPS}/credguard-daemon/cgroup.freeze",
    "truncate -s 1M /tmp/disk; modprobe loop; head -c1 /dev/loop0",
])
def test_root_cannot_touch_credguard_or_a_disk(sessions, shell, root_shell, script):
    shell("cat ~/conf/token")
    sessions.events(shell)
    root_shell.refuses(script, "")


def test_root_cannot_remove_the_pins_or_detach(shell, root_shell):
    for script in "rm /sys/fs/bpf/credguard/v1/sessions", "mv /sys/fs/bpf/credguard /sys/fs/bpf/x":
        assert "Permission denied" in root_shell(script)[1]
    assert "guarded itself" in root_shell(f"credguard detach --cgroup {shell.cgroup}")[1]
    shell.refuses("cat ~/conf/token")


def test_the_kernel_s_keyring_cannot_be_read(shell):
    shell.refuses("access_probe keyring", "not permitted")


def test_a_terminal_cannot_be_typed_into(root_shell):
    root_shell.refuses("script -qec 'access_probe type' /dev/null", "not permitted")


def test_somebody_else_s_terminal_cannot_be_opened(home, shell):
    master, slave = pty.openpty()
    name = os.ttyname(slave)
    os.chown(name, UID, UID)
    with subprocess.Popen(["setsid", "-c", "bash", "-c", "echo ready; read"], **home.as_user(stdin=slave, stdout=slave)):
        os.read(master, 1)
        try:
            shell.refuses(f": <{name}")
        finally:
            os.write(master, b"\n")
    shell.allows("script -qec ': <$(tty)' /dev/null")


@pytest.fixture(params=[(socket.SOCK_STREAM, "CONNECT"), (socket.SOCK_DGRAM, "SENDTO")], ids=["stream", "datagram"])
def listen(request):
    """Listens outside the session, and gives a script that reaches the socket."""
    kind, verb = request.param
    with socket.socket(socket.AF_UNIX, kind) as listener:
        def start(address):
            listener.bind(str(address))
            if kind == socket.SOCK_STREAM:
                listener.listen()
            if str(address).startswith("\0"):
                return f"echo x | socat -u - ABSTRACT-{verb}:{address[1:]}"
            os.chown(address, UID, UID)
            return f"echo x | socat -u - UNIX-{verb}:{address}"
        yield start


def test_a_host_s_socket_is_refused_until_allowed(home, sessions, listen):
    script = listen(home.path / "agent.sock")
    sessions.start().refuses(script)
    sessions.start({"network": {"allowUnixSockets": ["~/agent.sock"]}}).allows(script)


def test_a_host_s_socket_cannot_be_moved_to_an_allowed_name(home, sessions, listen):
    listen(home.path / "agent.sock")
    sessions.start({"network": {"allowUnixSockets": ["~/allowed.sock"]}}).refuses("mv ~/agent.sock ~/allowed.sock")


def test_an_abstract_socket_is_refused(sessions, shell, listen):
    shell.refuses(listen("\0agent"))
    assert sessions.events(shell)[0]["target"] == "@agent"


def test_the_session_s_own_socket_works(shell):
    assert shell.allows("socat UNIX-LISTEN:own SYSTEM:'echo own' & socat -u UNIX-CONNECT:own,retry=100,interval=0.1 -") == "own\n"
