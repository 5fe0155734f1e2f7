"""The daemon keeps working through shortages, stalled peers and bad configs."""

import contextlib
import ctypes
import fcntl
import json
import os
import pathlib
import resource
import select
import signal
import socket
import struct
import subprocess
import threading

import pytest
from support import kubernetes
from support.daemon import below
from support.home import SECRET, denying
from support.machine import PATH, USER, call, eventually, libc
from support.sessions import CGROUPS, as_root, logged, status_of

MASK = {"envVars": [{"name": "GH_TOKEN", "mode": "mask", "injectHosts": ["api.github.com"]}]}
GET_USER = 'curl -sSf -H "Authorization: Bearer $GH_TOKEN" https://api.github.com/user'
REAL_SOCKET = "/run/supervisor-socket"
GET_PACKAGES = "curl -sSf http://packages.example.com/"


def get_metric(daemon, name):
    return next(int(line.split()[1]) for line in daemon.get("/metrics").splitlines() if line.startswith(f"credguard_{name} "))


def wait_for_event(text):
    eventually(lambda: any(text in event["rule"] for event in logged()))


@contextlib.contextmanager
def limit_descriptors(pid, free_count):
    """Leaves the process `free_count` descriptors, beyond those that it keeps open."""
    used = set.intersection(*({int(name) for name in os.listdir(f"/proc/{pid}/fd")} for _ in range(20)))
    free = [fd for fd in range(max(used) + free_count + 2) if fd not in used]
    limits = resource.prlimit(pid, resource.RLIMIT_NOFILE)
    resource.prlimit(pid, resource.RLIMIT_NOFILE, (free[free_count], limits[1]))
    try:
        yield
    finally:
        resource.prlimit(pid, resource.RLIMIT_NOFILE, limits)


@pytest.fixture
def guarded_shell(sessions, daemon):
    shell = sessions.shell(cgroup=below(sessions, CGROUPS, "agents", "job"))
    daemon.configure({"select": {"cgroup": "/agents/*"}})
    return shell


@pytest.mark.parametrize("free_count", [0, 1, 4])
def test_changes_during_a_descriptor_shortage_apply_afterwards(home, sessions, daemon, guarded_shell, free_count):
    home.write("other")
    daemon.start()
    attached_shell = sessions.start(denying())
    new_shell = sessions.shell(cgroup=below(sessions, CGROUPS, "more"))
    with guarded_shell.spinning_on("~/token"), limit_descriptors(daemon.process.pid, free_count):
        home.settings(denying("~/other"))
        daemon.configure({"select": {"cgroup": "/agents/*"}}, {"select": {"cgroup": "/more"}})
        below(sessions, CGROUPS, "agents", "job-2")
        home.bare("sleep 3")  # longer than the interval of the daemon's sweep
    attached_shell.soon_refuses("cat ~/other")
    new_shell.soon_refuses("cat ~/token")
    guarded_shell.refuses("cat ~/token")


@pytest.mark.parametrize("kind", ["pipe", "socket"])
def test_unread_output_is_dropped_and_counted(sessions, daemon, guarded_shell, kind):
    read_fd, write_fd = os.pipe() if kind == "pipe" else (end.detach() for end in socket.socketpair())
    line = json.dumps({"action": "deny", "kind": "read", "target": "x" * 1000, "rule": "x", "session": "x"}) + "\n"
    line_count = 6000
    with open(read_fd) as reader:
        daemon.start(write_fd)
        os.close(write_fd)
        with open("/var/log/credguard/events.jsonl", "a") as log:
            log.write(line * line_count)
        eventually(lambda: get_metric(daemon, "output_dropped_total"))
        # The daemon also reports this on standard error.
        daemon.configure({"mode": "enfroce"})
        eventually(lambda: get_metric(daemon, "config_current") == 0)
        assert daemon.get("/healthz") == "ok\n"
        received_count = 0
        for received in reader:
            if "dropped" in received:
                break
            received_count += received == line
        assert line_count <= received_count + get_metric(daemon, "output_dropped_total") <= line_count + 1


def test_probes_and_metrics_answer_while_the_pin_lock_is_held(sessions, daemon, guarded_shell):
    daemon.start()
    new_shell = sessions.shell(cgroup=below(sessions, CGROUPS, "more"))
    lock_fd = os.open("/sys/fs/bpf/credguard", os.O_RDONLY)
    try:
        fcntl.flock(lock_fd, fcntl.LOCK_EX)
        daemon.configure({"select": {"cgroup": "/more"}})
        daemon.home.bare("sleep 3")  # longer than the interval of the daemon's sweep
        assert daemon.get("/healthz") == "ok\n"
        assert 'denied_total{rule="rule0"}' in daemon.get("/metrics")
    finally:
        os.close(lock_fd)
    new_shell.soon_refuses("cat ~/token")


def test_reload_child_holds_no_listener_of_a_killed_daemon(home, sessions, daemon):
    daemon.configure()
    daemon.start()
    sessions.start(denying("~/token"))
    children = pathlib.Path(f"/proc/{daemon.process.pid}/task/{daemon.process.pid}/children")
    lock_fd = os.open("/sys/fs/bpf/credguard", os.O_RDONLY)
    try:
        fcntl.flock(lock_fd, fcntl.LOCK_EX)
        home.settings({})
        eventually(children.read_text)
        daemon.stop()
        eventually(lambda: not home.bare("ss -Hltn sport 9477"))
    finally:
        os.close(lock_fd)


@contextlib.contextmanager
def intercept_listings(directories):
    """Yields a function that waits until the named process lists one of `directories`, and returns that directory.
    fanotify blocks the process in getdents() until the next call."""
    class_content, mark_add, access_permission, on_directory, allow = 4, 1, 0x20000, 0x40000000, 1
    blocked_fds = []

    def wait_for_listing(process_name):
        while True:
            if blocked_fds:
                os.write(fanotify_fd, struct.pack("iI", blocked_fds[0], allow))
                os.close(blocked_fds.pop())
            assert select.select([fanotify_fd], [], [], 60)[0], f"{process_name} listed no directory"
            fd, pid = struct.unpack("16xii", os.read(fanotify_fd, 24))
            blocked_fds.append(fd)
            if pathlib.Path(f"/proc/{pid}/comm").read_text() == process_name + "\n":
                return pathlib.Path(os.readlink(f"/proc/self/fd/{fd}"))

    call(fanotify_fd := libc.fanotify_init(class_content, os.O_RDONLY))
    try:
        for directory in directories:
            call(libc.fanotify_mark(fanotify_fd, mark_add, ctypes.c_uint64(access_permission | on_directory), -1, bytes(directory)))
        yield wait_for_listing
    finally:
        for fd in [fanotify_fd, *blocked_fds]:
            os.close(fd)


def is_pin_lock_free():
    lock_fd = os.open("/sys/fs/bpf/credguard", os.O_RDONLY)
    try:
        fcntl.flock(lock_fd, fcntl.LOCK_EX | fcntl.LOCK_NB)
        return True
    except BlockingIOError:
        return False
    finally:
        os.close(lock_fd)


def test_walk_for_a_user_request_does_not_hold_the_pin_lock(home, open_home, daemon, guarded_shell):
    # The worker takes the lock to identify each .env, so it lists the second directory after releasing it again.
    home.bare("mkdir -p ~/tree/{1,2}/below; touch ~/tree/{1,2}/below/.env")
    home.settings(denying("~/tree/**/.env"))
    daemon.start()
    unlisted = {home.path / "tree/1", home.path / "tree/2"}
    with intercept_listings(unlisted) as wait_for_listing:
        run = subprocess.Popen(["credguard", "run", "--backend", "bpf", "--", "cat", home.path / "tree/1/below/.env"],
                               **home.as_user(stdin=subprocess.DEVNULL, stderr=subprocess.PIPE))
        while unlisted:
            unlisted.discard(wait_for_listing("credguard-lend"))
            eventually(is_pin_lock_free)  # the daemon's sweep takes it briefly
    assert "Permission denied" in run.communicate(timeout=300)[1]


def test_restart_with_a_bad_config_keeps_the_last_good_one(home, sessions, daemon, api):
    def start_pod(pod):
        return sessions.shell(cgroup=below(sessions, CGROUPS, "kubepods", f"pod{pod['metadata']['uid']}"))

    agent, web = kubernetes.pod("agent", role="agent"), kubernetes.pod("web", role="web")
    kubernetes.changes = type(kubernetes.changes)()
    api.update(pods=[agent], down=False)
    agent_shell = start_pod(agent)
    rule = {"select": {"labels": {"role": "agent"}}}
    daemon.configure(rule)
    daemon.start()
    eventually(lambda: daemon.get("/readyz") == "ok\n")
    assert as_root("status").returncode == 0

    daemon.configure(rule | {"mode": "enfroce"})
    eventually(lambda: get_metric(daemon, "config_current") == 0)
    status = as_root("status")
    assert status.returncode == 1
    assert "mode must be" in status.stderr

    daemon.stop()
    web_shell = start_pod(web)
    web_shell.refuses("cat ~/token")
    api["pods"] = [agent, web]
    daemon.start()
    web_shell.soon_allows("cat ~/token")
    agent_shell.refuses("cat ~/token")
    assert as_root("status").returncode == 1
    daemon.configure(rule)
    eventually(lambda: as_root("status").returncode == 0)


def test_rule_keeps_its_denies_while_its_settings_are_blank(home, daemon, guarded_shell):
    daemon.start()
    home.write("fleet/agents.json", "\n")
    wait_for_event("is missing or empty")
    eventually(lambda: get_metric(daemon, "config_current") == 0)
    guarded_shell.refuses("cat ~/token")
    home.write("fleet/agents.json", "{}")
    guarded_shell.soon_allows("cat ~/token")


def test_run_through_the_daemon_keeps_the_denies_of_a_removed_file(home, open_home, sessions, daemon, guarded_shell):
    daemon.start()
    home.write("other")
    path = home.settings(denying("~/token"))
    shell = sessions.shell(["credguard", "run", "--backend", "bpf", "--events", home.path / "events", "--"])
    path.unlink()
    eventually(lambda: "still hold" in (home.path / "events").read_text())
    home.settings(denying("~/other"), "managed")
    shell.soon_refuses("cat ~/other")
    shell.refuses("cat ~/token")
    home.settings({})
    shell.soon_allows("cat ~/token")


def test_systemd_is_not_told_ready_while_a_selected_cgroup_is_unguarded(sessions, daemon, guarded_shell):
    sessions.attach(guarded_shell.cgroup)
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("\0notify")
        systemd.settimeout(60)
        daemon.start(NOTIFY_SOCKET="@notify")
        assert systemd.recv(1000).startswith(b"STATUS=cannot guard")
        sessions.detach(guarded_shell.cgroup)
        assert systemd.recv(1000).startswith(b"READY=1")
    guarded_shell.refuses("cat ~/token")


class MaskedSession:
    """An attached session whose supervisor injects GH_TOKEN."""

    def __init__(self, home, sessions, web):
        self.home, self.cgroup = home, sessions.cgroup()
        web.start_dns()
        self.allow_hosts()
        result = sessions.try_attach(self.cgroup, env={"PATH": PATH, "SSL_CERT_FILE": web.authority, "GH_TOKEN": SECRET})
        assert result.returncode == 0, result.stderr
        self.shell = sessions.shell(["credguard", "run", "--user", USER, "--cgroup", self.cgroup, "--"], uid=0)
        [supervisor_cgroup] = CGROUPS.glob(f"credguard-proxy-{self.cgroup.stat().st_ino}-*")
        self.supervisor_pid = int((supervisor_cgroup / "cgroup.procs").read_text())
        self.socket_path = pathlib.Path("/run/credguard/proxies") / supervisor_cgroup.name.removeprefix("credguard-")

    def allow_hosts(self, *hosts):
        self.home.settings({"network": {"tlsTerminate": {}, "allowedDomains": ["api.github.com", *hosts]}, "credentials": MASK})

    def get_problem(self):
        return status_of(self.cgroup).get("problem", "")


@contextlib.contextmanager
def stop_process(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


@pytest.mark.parametrize("fault, expected_problem", [
    (stop_process, "did not confirm the new settings"), (lambda pid: limit_descriptors(pid, 1), "rejected the new settings"),
], ids=["late", "rejecting"])
def test_supervisor_failure_is_reported_and_retried(home, sessions, web, fault, expected_problem):
    session = MaskedSession(home, sessions, web)
    with fault(session.supervisor_pid):
        session.allow_hosts("packages.example.com")
        eventually(lambda: expected_problem in session.get_problem(), 60)
    eventually(lambda: not session.get_problem(), 60)
    session.shell.allows(GET_PACKAGES)
    session.shell.allows(GET_USER)
    assert web.saw(SECRET)


def test_supervisor_that_closes_without_a_reply_keeps_running(home, sessions, web):
    """Supervisors of older builds do so. A relay in front of a current one discards its reply."""
    def relay(listener):
        with listener.accept()[0] as client, socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as supervisor:
            supervisor.connect(REAL_SOCKET)
            while True:
                message, fds, *_ = socket.recv_fds(client, 2000, 1)
                if message:
                    socket.send_fds(supervisor, [message], fds)
                if not fds:
                    break
                os.close(fds[0])
            supervisor.recv(2000)

    session = MaskedSession(home, sessions, web)
    home.write("other")
    real_path = session.socket_path.rename(REAL_SOCKET)
    with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as listener:
        listener.bind(str(session.socket_path))
        listener.listen()
        threading.Thread(target=relay, args=[listener], daemon=True).start()
        home.settings(denying("~/other"), "managed")
        session.shell.soon_refuses("cat ~/other")
        assert session.get_problem() == ""
        real_path.rename(session.socket_path)
    session.shell.allows(GET_USER)
    assert web.saw(SECRET)
