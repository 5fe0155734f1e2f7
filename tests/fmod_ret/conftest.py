"""These tests need a kernel without bpf in lsm=. Each starts and ends with no programs loaded."""

import pathlib

import pytest
from support.daemon import Daemon
from support.home import denying
from support.machine import eventually, root
from support.sessions import Sessions, as_root


@pytest.fixture
def sessions(home):
    assert "bpf" not in pathlib.Path("/sys/kernel/security/lsm").read_text().split(",")
    home.write("token")
    home.settings(denying("~/token"))
    with Sessions(home, "bpf") as started:
        yield started
        for cgroup in started.cgroups:
            as_root("detach", "--cgroup", cgroup)
    # The kernel detaches unpinned programs asynchronously.
    eventually(lambda: "name on_" not in root("bpftool prog show"), 120)


@pytest.fixture
def daemon(home, sessions):
    daemon = Daemon(home)
    daemon.configure({"select": {"cgroup": "/test-*"}})
    yield daemon
    if daemon.process:
        daemon.stop()
    assert as_root("detach", "--fleet").returncode == 0


@pytest.fixture
def attach_without_debugfs(home, sessions):
    """Returns a function that attaches a cgroup while debugfs cannot be opened, as under lockdown."""
    return lambda cgroup: home.execute(
        "strace", "-o", "/dev/null", "-e", "trace=fsopen", "-e", "inject=fsopen:error=EPERM",
        "credguard", "attach", "--cgroup", cgroup, "--user", "tester", user=0, group=0, timeout=300)
