"""CREDGUARD_LOG=debug traces the processes that have no terminal."""

import pathlib

from support.home import EXAMPLE, SECRET
from support.hunt import hunt
from support.machine import PATH, eventually
from support.sessions import as_root, kill_daemon

DEBUG_LOG = pathlib.Path("/var/log/credguard/debug.log")


def test_the_daemon_and_the_supervisor_are_traced_without_secrets(home, sessions, web):
    home.settings(EXAMPLE)
    cgroup = sessions.cgroup()
    kill_daemon()
    done = sessions.try_attach(cgroup, env={"PATH": PATH, "CREDGUARD_LOG": "debug", "GH_TOKEN": SECRET, "SSL_CERT_FILE": web.authority})
    try:
        assert done.returncode == 0, done.stderr
        request = 'curl -sS -H "Authorization: Bearer $GH_TOKEN" https://api.github.com/mirror'
        assert as_root("run", "--cgroup", cgroup, "-c", request).returncode == 0
        assert web.saw(SECRET)
        eventually(lambda: "daemon started" in DEBUG_LOG.read_text())
        trace = DEBUG_LOG.read_text()
        assert "response from api.github.com:443: status 200" in trace
        assert hunt({"trace": trace, "attach": done.stderr}, [SECRET]) == []
    finally:
        kill_daemon()
        sessions.attach(cgroup)  # starts a daemon that does not trace
