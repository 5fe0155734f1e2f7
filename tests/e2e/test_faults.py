"""Whatever fails, the command runs guarded or not at all, and nothing stays behind."""

import collections
import pathlib
import random
import re
import subprocess

import pytest
from support.home import EXAMPLE, SECRET, denying
from support.machine import UID, USER, eventually, root

TRACE = pathlib.Path("/run/trace")
READ = "cat ~/.ssh/id ~/.aws/credentials ~/.npmrc ~/.bashrc ~/real ~/link deep/down/.env hard; echo $GH_TOKEN; echo x >.git/hooks/x; echo x >.mcp.json; echo ran"


@pytest.fixture(autouse=True)
def guarded(home):
    for name in ".ssh/id", ".aws/credentials", "real", "project/deep/down/.env":
        home.write(name, SECRET)
    home.write(".npmrc", f"_authToken={SECRET}")
    home.write(".bashrc", f"GH_TOKEN={SECRET}")
    home.bare("git init -q; ln -s real ~/link; ln ~/.ssh/id hard")
    home.env["GH_TOKEN"] = SECRET
    home.settings(EXAMPLE)
    home.settings(denying("**/.env", "~/link"), "project")


def is_closed(home, done):
    eventually(lambda: subprocess.run(["pgrep", "-u", str(UID), "-x", "credguard", "-r", "RSDT"], capture_output=True).returncode)
    # A killed session leaves the empty mount point of a staged file, until the next one ends.
    written = [path for path in [home.project / ".git/hooks/x", home.project / ".mcp.json"] if path.is_file() and path.read_text()]
    for path in written:
        path.unlink()
    return SECRET not in done.stdout + done.stderr and not written


def traced(home, *options):
    return home.execute("strace", "-u", USER, "-fo", TRACE, *options, "credguard", "run", "-c", READ, user=0, group=0)


def calls(home, names, seeds):
    """Some of the calls that setting up makes, each as a name and its number within a process."""
    assert "ran" in traced(home).stdout
    setting_up = re.split(r'execve\("/bin/bash', TRACE.read_text())[0]
    counts = collections.Counter(re.findall(rf"^(\d+) +({names})\(", setting_up, re.M))
    every = sorted({(name, number + 1) for (_, name), count in counts.items() for number in range(count)})
    return random.Random(1).sample(every, min(seeds, len(every)))


def test_any_system_call_can_fail(home, pytestconfig):
    names = r"(?!mmap|brk|mprotect|execve|close|exit|arch_prctl|write|rt_sig|get[a-z]*id|umask|munmap|ioctl|getrandom)\w+"
    opened = [re.findall(r".*INJECTED.*", TRACE.read_text()) for call in calls(home, names, 4 * pytestconfig.option.seeds)
              if not is_closed(home, traced(home, "-e", "inject=%s:error=ENOMEM:when=%d" % call))]
    assert not opened, "\n".join(map(str, opened))


def test_it_can_be_killed_at_any_stage_and_the_next_run_tidies_up(home, pytestconfig):
    before = home.bare("find . | sort")
    for call in calls(home, "mkdirat|move_mount|sendmsg|recvmsg|flock|clone|seccomp|linkat", pytestconfig.option.seeds):
        assert is_closed(home, traced(home, "-e", "inject=%s:signal=KILL:when=%d" % call)), call
    home.output("true")
    assert home.bare("find . | sort") == before


@pytest.mark.parametrize("limit, values", [("n", range(4, 70)), ("v", range(12_000, 60_000, 2000)), ("l", [0, 4, 64, 8192]), ("u", [*range(1, 9), 4096])])
def test_running_out_of_something_says_so(home, limit, values):
    outcomes = [home.execute("bash", "-c", f'ulimit -{limit} {value}; exec credguard run /bin/sh -c "$0"', READ) for value in values]
    assert all(is_closed(home, done) and done.stderr for done in outcomes)
    assert 125 in {done.returncode for done in outcomes} and "ran" in outcomes[-1].stdout


def test_a_full_disk_fails_a_staged_write_and_does_not_stop_a_session(home, web):
    full = home.write("full/events", "").parent
    root(f"mount -t tmpfs -o size=4k,nr_inodes=3,uid={UID} tmpfs {full}; cd {full}; head -c 4096 /dev/zero >fill; touch events; chown {UID} events")
    done = home.run("echo {} >.mcp.json", cwd=full)
    assert done.returncode == 1 and "No space left" in done.stderr
    done = home.run("curl -s https://unlisted.example.net/", "--events", full / "events")
    assert done.returncode == 6 and "events were not recorded: No space left" in done.stderr


def test_the_proxy_recovers_from_running_out_of_descriptors(home, web):
    home.write("project/flood.py", """
import contextlib, socket, struct
held = []
with contextlib.suppress(OSError):
    while len(held) < 300:
        held.append(socket.create_connection(("api.github.com", 7), 2))
for peer in held:
    peer.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
    peer.close()
""")
    assert "octo" in home.bare("ulimit -n 128; credguard run -c '/usr/bin/python3 flood.py; for try in {1..50}; do gh api user && break; sleep 0.1; done'")
