"""A new home directory and project for the ordinary user."""

import json
import os
import pathlib
import shutil
import subprocess

from support.machine import HOME, PATH, UID, USER, root

MANAGED = pathlib.Path("/etc/claude-code")
OPEN_HOME_SETTINGS = MANAGED / "managed-settings.d/00-open-home.json"
SECRET = "ghp_Made0Up1For2Tests3Only4aBcDeFgHiJkLm"
OTHER_SECRET = "npm_An0ther1Made2Up3Token4For5The6Tests7"

# The example of docs/settings.md.
EXAMPLE = {
    "enabled": True,
    "network": {"tlsTerminate": {}, "allowedDomains": ["*.github.com", "packages.example.com"]},
    "credentials": {
        "files": [{"path": "~/.aws/credentials", "mode": "deny"}, {"path": "~/.ssh", "mode": "deny"}],
        "envVars": [
            {"name": "GITHUB_TOKEN", "mode": "deny"},
            {"name": "GH_TOKEN", "mode": "mask", "injectHosts": ["api.github.com"]},
            {"name": "NPM_TOKEN", "mode": "mask"},
        ],
    },
}


def denying(*paths):
    return {"credentials": {"files": [{"path": str(path), "mode": "deny"} for path in paths]}}


class Home:
    def __init__(self):
        self.path = HOME
        self.project = HOME / "project"
        self.env = {"HOME": str(HOME), "USER": USER, "PATH": PATH, "LC_ALL": "C.UTF-8", "ASAN_OPTIONS": "detect_leaks=0"}

    def __enter__(self):
        self.project.mkdir(parents=True)
        for directory in self.path, self.project:
            os.chown(directory, UID, UID)
        return self

    def __exit__(self, *_):
        root(f"""awk '$5 ~ "^{HOME}" {{ print $5 }}' /proc/self/mountinfo | tac | xargs -r umount -l; rm -rf {HOME}""")
        shutil.rmtree(MANAGED, ignore_errors=True)

    def write(self, name, content="content\n", mode=0o644):
        """Creates a file of the user's. `name` is taken from the home directory."""
        path = self.path / name
        for directory in reversed(path.parents):
            if not directory.exists():
                directory.mkdir()
                os.chown(directory, UID, UID)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        path.chmod(mode)
        os.chown(path, UID, UID)
        return path

    def settings(self, sandbox, scope="user", **others):
        name = {
            "managed": MANAGED / "managed-settings.json",
            "flag": "flag.json",
            "local": self.project / ".claude/settings.local.json",
            "project": self.project / ".claude/settings.json",
            "user": ".claude/settings.json",
        }[scope]
        return self.write(name, json.dumps({"sandbox": sandbox, **others}, indent=1))

    def allow_reads(self):
        """Opens the home in a file that no test replaces, by a rule that is less specific than any for the home."""
        rules = {"sandbox": {"filesystem": {"allowRead": [str(self.path.parent)]}}}
        self.write(OPEN_HOME_SETTINGS, json.dumps(rules))

    def as_user(self, **options):
        return dict(user=UID, group=UID, extra_groups=[], cwd=self.project, env=self.env, text=True,
                    errors="replace") | options

    def execute(self, *arguments, **options):
        options = {"capture_output": True, "timeout": 120, "input": "", **options}
        return subprocess.run([str(argument) for argument in arguments], **self.as_user(**options))

    def bare(self, script, **options):
        """Runs a script with no guard, and insists that it works."""
        done = self.execute("bash", "-ec", script, **options)
        assert done.returncode == 0, f"unguarded, {script!r} gave {done.stdout}{done.stderr}"
        return done.stdout

    def run(self, script, *options, **process_options):
        return self.execute("credguard", "run", *options, "-c", script, **process_options)

    def output(self, script, *options):
        """Runs a script under `run`, and insists that it works."""
        done = self.run(f"set -eo pipefail; {script}", *options)
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    def refuses(self, script, message=""):
        """The script fails under `run`, and then works without it."""
        done = self.run(f"set -e; {script}")
        assert done.returncode not in (0, 125, 127) and message in done.stderr, done.stdout + done.stderr
        self.bare(script)
        return done

    def policy(self, *options):
        done = self.execute("credguard", "policy", "--json", *options)
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)
