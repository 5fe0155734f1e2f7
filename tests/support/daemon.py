"""`credguard daemon --config`, with a settings file that denies ~/token."""

import json
import subprocess
import urllib.error
import urllib.request

from support import kubernetes
from support.home import denying
from support.machine import PATH, eventually


def below(sessions, parent, *names):
    for name in names:
        parent /= name
        if not parent.exists():
            parent.mkdir()
            sessions.cgroups.append(parent)
    return parent


class Daemon:
    def __init__(self, home):
        self.home, self.process = home, None
        self.output = home.write("output", "")
        home.write("token")
        home.write("fleet/agents.json", json.dumps({"sandbox": denying(home.path / "token", "~/.token")}))

    def configure(self, *rules):
        text = json.dumps([{"name": f"rule{number}", "mode": "enforce", "settings": "agents.json", **rule} for number, rule in enumerate(rules)])
        self.home.write("fleet/new", text).rename(self.home.path / "fleet/config.json")

    def start(self, stream=None, **variables):
        with open(self.output, "a") as output:
            self.process = subprocess.Popen(["credguard", "daemon", "--config", self.home.path / "fleet/config.json"], stdout=stream or output, stderr=stream, env={
                "PATH": PATH, "NODE_NAME": "node", "KUBERNETES_SERVICE_HOST": "localhost", "KUBERNETES_SERVICE_PORT": str(kubernetes.PORT)} | variables)
        eventually(lambda: self.get("/healthz") == "ok\n", 120)

    def get(self, path):
        try:
            return urllib.request.urlopen(f"http://127.0.0.1:9477{path}", timeout=60).read().decode()
        except urllib.error.HTTPError as error:
            return f"{error.code} {error.read().decode()}"
        except OSError:
            return None

    def stop(self):
        self.process.kill()
        self.process.wait()
