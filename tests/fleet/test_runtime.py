"""credguard-runc in front of the real runc and crun, called as an engine calls it."""

import json
import pathlib
import subprocess

from support import kubernetes
from support.daemon import below
from support.home import OTHER_SECRET, SECRET
from support.hunt import hunt
from support.machine import PATH, eventually, root
from support.sessions import CGROUPS, logged

MASK = {"mode": "mask", "injectHosts": ["api.github.com"]}
SETTINGS = {"network": {"tlsTerminate": {}, "allowedDomains": ["api.github.com"]}, "credentials": {
    "envVars": [{"name": "TOKEN", **MASK}], "files": [{"path": "/keys/token", **MASK}, {"path": "/keys/other", "mode": "deny"}]}}
USER = 'curl -sS -H "Authorization: Bearer {}" https://api.github.com/user'
LOOK = f"""env; cat /proc/1/environ /keys/token /keys/..data/token /keys/other /keys/..data/other; {USER.format("$TOKEN")}
    {USER.format("$(cat /keys/token)")}; curl -sS http://unlisted.example.net/; echo end"""


class Container:
    """Its root is the machine's /usr and /etc, and /keys is laid out as the kubelet does it."""

    def __init__(self, home, web, runtime, cgroup, **annotations):
        self.directory, self.runtime = home.path / "bundle", runtime
        self.env = {"PATH": PATH, "SSL_CERT_FILE": web.authority}
        self.process = {"cwd": "/", "user": {"uid": 1000, "gid": 1000}, "args": ["sh", "-c", f"{LOOK}; exec sleep 999"],
                        "env": ["PATH=/usr/bin", f"TOKEN={SECRET}", f"COPY=x{SECRET}", f"NPM_TOKEN={OTHER_SECRET}"],
                        "rlimits": [{"type": "RLIMIT_STACK", "soft": 1 << 23, "hard": (1 << 64) - 1}]}
        self.output = home.write("bundle/output", "")
        root("mkdir -p root keys; ln -sfn usr/bin root/bin; ln -sfn usr/lib root/lib; ln -sfn usr/lib64 root/lib64", cwd=self.directory)
        self.rotate(SECRET)
        binds = {"/usr": "/usr", "/etc": "/etc", "/keys": "keys"}
        home.write("bundle/config.json", json.dumps({
            "ociVersion": "1.0.2", "root": {"path": "root"}, "process": self.process, "annotations": annotations,
            "mounts": [{"destination": "/proc", "type": "proc", "source": "proc"}, {"destination": "/dev", "type": "tmpfs", "source": "tmpfs"},
                       *({"destination": place, "type": "bind", "source": source, "options": ["rbind", "ro"]} for place, source in binds.items())],
            "linux": {"cgroupsPath": cgroup, "namespaces": [{"type": "pid"}, {"type": "mount"}]}}))

    def rotate(self, secret):
        root(f"""old=$(readlink ..data || :); new=..$RANDOM; mkdir $new; echo {secret} >$new/token; echo hidden >$new/other
            ln -s $new ..new; mv -T ..new ..data; [ -n "$old" ] && rm -r $old || ln -s ..data/token ..data/other .""", cwd=self.directory / "keys")

    def call(self, *arguments):
        self.output.write_text("")
        with open(self.output, "a") as output:
            return subprocess.run([*map(str, [*self.runtime, *arguments])], stdin=subprocess.DEVNULL, stdout=output, stderr=output, env=self.env).returncode

    def __enter__(self):
        for step in ["create", "--bundle", self.directory], ["start"]:
            assert self.call(*step, "box") == 0, self.output.read_text()
        eventually(lambda: "end\n" in self.output.read_text(), 120)
        self.first = self.output.read_text()
        return self

    def __exit__(self, *_):
        assert self.call("delete", "--force", "box") == 0, self.output.read_text()
        assert not list(CGROUPS.glob("**/credguard-proxy-*"))

    def execute(self, script):
        (self.directory / "process.json").write_text(json.dumps(self.process | {"args": ["sh", "-c", script]}))
        self.call("exec", "--process", self.directory / "process.json", "box")
        return self.output.read_text()


def check_masks(box):
    for output in box.first, box.execute(LOOK):
        assert not any(text in output for text in [SECRET, OTHER_SECRET, "hello"]), output
        assert "TOKEN=ghp_" in output and output.count("octo") == 2, output


def test_a_container_outside_kubernetes_is_guarded_from_create_to_delete(home, sessions, web):
    settings = home.write("settings.json", json.dumps({"sandbox": SETTINGS}))
    with Container(home, web, ["credguard-crun", "--settings", settings], "/box") as box:
        check_masks(box)
        assert "hidden" not in box.first
        assert "would not be masked" in (box.call("exec", "--env", f"TOKEN={SECRET}", "box", "env") and box.output.read_text())


def test_a_container_that_cannot_be_guarded_fails_with_the_cause(home, sessions, web):
    settings = home.write("settings.json", '{"sandbox": {"credential": {}}}')
    box = Container(home, web, ["credguard-runc", "--log", home.path / "log", "--settings", settings], "/box")
    assert box.call("create", "--bundle", box.directory, "box") == 1
    assert 'did you mean "credentials"' in json.loads((home.path / "log").read_text())["msg"]
    assert box.call("state", "box") == 1


def test_a_pod_s_secret_is_masked_and_follows_its_rotation(home, sessions, web, daemon, api):
    pod = kubernetes.pod("agent")
    kubernetes.changes = type(kubernetes.changes)()
    api.update(pods=[pod], down=False)
    cgroup = below(sessions, CGROUPS, "kubepods", f"pod{pod['metadata']['uid']}")
    place = f"/{cgroup.relative_to(CGROUPS)}/box"
    names = {"io.kubernetes.cri.container-type": "container", "io.kubernetes.cri.container-name": "main"}
    box = Container(home, web, ["credguard-runc"], place, **names)
    assert box.call("create", "--bundle", box.directory, "box") == 1 and "no daemon runs" in box.output.read_text()

    home.write("fleet/agents.json", json.dumps({"sandbox": SETTINGS}))
    daemon.configure({"select": {"namespaces": ["team"]}})
    daemon.start()
    with box:
        check_masks(box)
        left = {str(path): path.read_bytes() for path in pathlib.Path("/run").glob("credguard*/**/*") if path.is_file()}
        assert hunt(left | {"metrics": daemon.get("/metrics"), "output": daemon.output.read_text()}, [SECRET, OTHER_SECRET]) == []
        assert "hidden" not in box.first
        daemon.stop()
        box.rotate(OTHER_SECRET)
        eventually(lambda: OTHER_SECRET not in box.execute(USER.format("$(cat /keys/token)")) and web.saw(OTHER_SECRET))
        sentinel = box.execute("cat /keys/token").strip()
        root("rm ..data/token", cwd=box.directory / "keys")
        eventually(lambda: web.requests.clear() or (box.execute(USER.format(sentinel)) and not web.saw(OTHER_SECRET)))
    assert ("inject", "agent", "main") in {(event["action"], event.get("pod"), event.get("container")) for event in logged()}
    sessions.shell(cgroup=below(sessions, cgroup, "plain")).refuses("curl -sS http://203.0.113.2/", "curl")
