"""What `~` and a relative path mean in a rule for cgroups."""

import json
import os

import pytest
from support.daemon import below
from support.home import denying
from support.machine import eventually, root
from support.sessions import CGROUPS

SERVICE_UID = 990


@pytest.fixture
def add_account():
    """Returns a function that adds a system account with the given home and its ~/.aws/credentials."""
    homes = []

    def add(home):
        root(f"""mkdir -p {home}; mkdir {home}/.aws; echo made-up >{home}/.aws/credentials
                 echo service{len(homes)}:x:{SERVICE_UID + len(homes)}:{SERVICE_UID}::{home}:/usr/sbin/nologin >>/etc/passwd""")
        homes.append(home)

    yield add
    root("sed -i '/^service[0-9]:/d' /etc/passwd" + "".join(f"; rm -r {home}/.aws" for home in homes))


def start_guarded_shell(home, sessions, daemon, sandbox, **options):
    home.write("fleet/agents.json", json.dumps({"sandbox": sandbox}))
    shell = sessions.shell(cgroup=below(sessions, CGROUPS, "agents"), **options)
    daemon.configure({"select": {"cgroup": "/agents"}})
    daemon.start()
    eventually(lambda: daemon.get("/readyz") == "ok\n", 120)
    return shell


def test_homes_of_system_accounts_are_covered(home, sessions, daemon, add_account):
    add_account("/run/service")
    add_account("/")
    root("echo made-up >/run/service/notes")
    shell = start_guarded_shell(home, sessions, daemon, {"filesystem": {"denyRead": ["~", "~/etc"]}}, uid=SERVICE_UID)
    shell.refuses("cat /run/service/.aws/credentials")
    shell.refuses("cat /run/service/notes")
    shell.refuses("cat /.aws/credentials")
    # Debian has accounts with the homes /bin, /usr/sbin and /dev.
    shell.allows("cat /etc/passwd /bin/true /usr/sbin/nologin >/dev/null")
    add_account("/run/later-service")
    eventually(lambda: shell("cat /run/later-service/.aws/credentials")[0] != 0, 120)
    shell.refuses("cat /run/later-service/.aws/credentials")


def test_relative_deny_matches_everywhere_without_a_walk(home, sessions, daemon):
    existing_file = home.write("project/a/b/.env")
    directory = existing_file.parent.parent
    os.utime(directory, (0, 0))
    shell = start_guarded_shell(home, sessions, daemon, denying(".env", "secrets/*.pem"))
    assert directory.stat().st_atime == 0, "the directory was listed"
    for path in existing_file, home.write("project/c/.env"), home.write("project/a/secrets/key.pem"):
        shell.refuses(f"cat {path}")
    shell.refuses(f"touch alias; unshare -Urm bash -ec 'mount --bind {existing_file} alias; cat alias'")
    shell.allows(f"cat {home.write('project/a/key.pem')}")
