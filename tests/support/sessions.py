"""Shells that stay open under a guard, so that the host can change things around them."""

import contextlib
import itertools
import json
import os
import pathlib
import signal
import subprocess

from support.machine import PATH, UID, USER, eventually

CGROUPS = pathlib.Path("/sys/fs/cgroup")
numbers = itertools.count()


def as_root(*arguments, **options):
    return subprocess.run(["credguard", *map(str, arguments)], capture_output=True, text=True, timeout=300,
                          **{"env": {"PATH": PATH}, **options})


def logged():
    done = as_root("events", "--json")
    assert done.returncode == 0, done.stderr
    return [json.loads(line) for line in done.stdout.splitlines()]


def status_of(cgroup):
    return next(entry for entry in json.loads(as_root("status", "--json").stdout)["sessions"] if entry["cgroup"] == str(cgroup))


def kill_daemon():
    for pid in (CGROUPS / "credguard-daemon/cgroup.procs").read_text().split():
        os.kill(int(pid), signal.SIGKILL)
    eventually(lambda: not (CGROUPS / "credguard-daemon/cgroup.procs").read_text())


class Shell:
    def __init__(self, home, launcher=(), cgroup=None, uid=UID, **options):
        self.home, self.cgroup, self.uid = home, cgroup, uid
        self.process = subprocess.Popen([*launcher, "bash"], **home.as_user(
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, user=uid, group=uid, **options))
        if cgroup:
            (cgroup / "cgroup.procs").write_text(str(self.process.pid))
        self.greeting = self.allows("true")

    def __call__(self, script):
        self.process.stdin.write(f"(set -e\n{script}\n) </dev/null 2>&1; printf '\\n\\x01%d\\n' $?\n")
        self.process.stdin.flush()
        output = ""
        while not (line := self.process.stdout.readline()).startswith("\x01"):
            assert line, f"the session ended: {output}"
            output += line
        return int(line[1:]), output[:-1]

    def allows(self, script):
        status, output = self(script)
        assert status == 0, f"{script!r} gave {output}"
        return output

    def refuses(self, script, message="Permission denied"):
        """The script fails here, and then works with no guard."""
        status, output = self(script)
        assert status not in (0, 127) and message in output, f"{script!r} gave {status}: {output}"
        self.home.bare(script, user=self.uid)

    def soon_refuses(self, script):
        """For what a back end can only react to."""
        eventually(lambda: self(script)[0] != 0)
        self.refuses(script)

    def soon_allows(self, script):
        eventually(lambda: self(script)[0] == 0)

    @contextlib.contextmanager
    def spinning_on(self, path):
        """A reader tries the path all through the block, and must never get it."""
        stop = self.home.project / "stop"
        self.process.stdin.write(f"access_probe spin {path} {stop}\n")
        self.process.stdin.flush()
        assert self.process.stdout.readline() == "spinning\n"
        try:
            yield
        finally:
            stop.touch()
            opened, refused = map(int, self.process.stdout.readline().split())
            stop.unlink()
        assert opened == 0 and refused > 0

    def close(self):
        self.process.stdin.close()
        self.process.wait(60)


class Sessions:
    def __init__(self, home, backend):
        self.home, self.backend = home, backend
        self.shells, self.cgroups = [], []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for shell in self.shells:
            shell.close()
        for cgroup in reversed(self.cgroups):
            if cgroup.exists():
                (cgroup / "cgroup.kill").write_text("1")
                eventually(lambda: "populated 0" in (cgroup / "cgroup.events").read_text())
                cgroup.rmdir()
        for log in pathlib.Path("/var/log/credguard").glob("*"):
            log.unlink()

    def cgroup(self, parent=CGROUPS):
        path = parent / f"test-{os.getpid()}-{next(numbers)}"
        path.mkdir()
        self.cgroups.append(path)
        return path

    def shell(self, *arguments, **options):
        self.shells.append(Shell(self.home, *arguments, **options))
        return self.shells[-1]

    def try_attach(self, cgroup, *options, **process_options):
        return as_root("attach", "--cgroup", cgroup, "--user", USER, "--project", self.home.project, *options,
                       **process_options)

    def attach(self, cgroup=None, *options):
        cgroup = cgroup or self.cgroup()
        done = self.try_attach(cgroup, *options)
        assert done.returncode == 0, done.stderr
        return cgroup

    def detach(self, cgroup):
        done = as_root("detach", "--cgroup", cgroup)
        assert done.returncode == 0, done.stderr

    def start(self, sandbox=None, *options, **others):
        """A shell under the back end that is being tested."""
        if sandbox is not None:
            self.home.settings(sandbox, **others)
        if self.backend == "bpf":
            return self.shell(cgroup=self.attach(None, *options))
        return self.shell(["credguard", "run", "--events", self.home.path / "events", *options, "--"])

    def run_as_root(self, *arguments):
        return as_root("run", "--user", USER, *arguments, cwd=self.home.project, env=self.home.env)

    def events(self, shell):
        if self.backend == "bpf":
            return [event for event in logged() if event["session"] == str(shell.cgroup)]
        return [json.loads(line) for line in (self.home.path / "events").read_text().splitlines()]
