"""Loading from nothing, and unloading. Each boot configuration runs these first, with no programs loaded."""

import pathlib

import pytest
from support.home import denying
from support.machine import eventually, root
from support.sessions import CGROUPS, Sessions, as_root

HAS_LSM = "bpf" in pathlib.Path("/sys/kernel/security/lsm").read_text().split(",")


@pytest.fixture
def sessions(home):
    home.write("token")
    home.settings(denying("~/token"))
    with Sessions(home, "bpf") as fresh:
        yield fresh
    eventually(lambda: "name on_" not in root("bpftool prog show") and not list(CGROUPS.glob("credguard-*")))
    assert not list(pathlib.Path("/sys/fs/bpf").glob("credguard*"))


def test_the_last_detach_leaves_nothing_behind(sessions):
    shell = sessions.start()
    shell.refuses("cat ~/token")
    assert f"{'lsm' if HAS_LSM else 'tracing'}  name on_file_open" in root("bpftool prog show")
    assert as_root("detach", "--cgroup", shell.cgroup).returncode == 0


def test_a_hook_that_cannot_attach_leaves_nothing_half_guarded(sessions):
    shell = sessions.shell(cgroup=sessions.cgroup())
    crowd = sessions.shell(uid=0)
    crowd.process.stdin.write(f"fill_trampoline {'bpf_lsm' if HAS_LSM else 'security'}_task_kill\n")
    crowd.process.stdin.flush()
    assert crowd.process.stdout.readline() == "full\n"
    done = sessions.try_attach(shell.cgroup)
    assert done.returncode == 1 and "cannot attach to task_kill" in done.stderr
    shell.allows("cat ~/token")
