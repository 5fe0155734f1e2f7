"""daemon --config, with cgroups named as the kubelet names them."""

import json
import pathlib
import resource
import socket
import time

import pytest
from support import kubernetes
from support.daemon import below
from support.machine import eventually, root
from support.sessions import CGROUPS, as_root, logged

DRIVERS = {
    "cgroupfs": ["kubepods", "burstable", "pod{uid}"],
    "systemd": ["kubepods.slice", "kubepods-burstable.slice", "kubepods-burstable-pod{escaped}.slice"],
}
CONTAINER = "0123456789abcdef" * 4


def test_a_glob_guards_its_cgroups_until_the_config_says_otherwise(home, sessions, daemon):
    old, other = (sessions.shell(cgroup=below(sessions, CGROUPS, "agents", name)) for name in ["job-1", "other"])
    daemon.configure({"select": {"cgroup": "/agents/job-*"}})
    daemon.start()
    assert daemon.get("/readyz") == "ok\n"
    old.refuses("cat ~/token")
    home.write(".token")
    old.refuses("cat ~/.token")
    other.allows("cat ~/token")
    sessions.shell(cgroup=below(sessions, CGROUPS, "agents", "job-2", "nested")).refuses("cat ~/token")
    assert "config decides" in sessions.try_attach(old.cgroup).stderr
    assert json.loads(eventually(daemon.output.read_text).splitlines()[0])["session"] == str(old.cgroup)
    assert eventually(lambda: "credguard_guarded_cgroups 2\n" in daemon.get("/metrics")) and 'denied_total{rule="rule0"} 0' not in daemon.get("/metrics")

    with old.spinning_on("~/token"):
        home.write("fleet/config.json", '[{"name": "a", "mode": "enforced"}]')
        eventually(lambda: "credguard_config_current 0" in daemon.get("/metrics"), 120)
        daemon.stop()
        daemon.configure({"select": {"cgroup": "/agents/other"}}, {"select": {"cgroup": "/agents/*"}})
        daemon.start()
    other.refuses("cat ~/token")
    daemon.configure({"select": {"cgroup": "/agents/other"}, "mode": "audit"})
    old.soon_allows("cat ~/token")
    other.soon_allows("cat ~/token")
    assert ("audit", str(other.cgroup)) in {(event["action"], event["session"]) for event in logged()}


def test_a_new_cgroup_is_guarded_from_its_first_instruction_without_the_daemon(home, sessions, daemon):
    def reads(*names):
        cgroup = below(sessions, CGROUPS, *names)
        return root(f"echo $$ >'{cgroup}/cgroup.procs'; cat {home.path}/token >/dev/null && echo yes || true") == "yes\n"

    daemon.configure({"select": {"cgroup": "/team-*/job-0"}, "mode": "audit"}, {"select": {"cgroup": r"/team-*/job-*"}},
                     {"select": {"cgroup": r"/a\x2d*.scope"}})
    with socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM) as systemd:
        systemd.bind("\0notify")
        daemon.start(NOTIFY_SOCKET="@notify")
        assert systemd.recv(100, socket.MSG_DONTWAIT) == b"READY=1\nSTATUS="
    daemon.stop()
    assert not any(reads(*names) for names in [("team-a", "job-1"), ("team-b", "job-", "nested"), (r"a\x2db.scope",)])
    assert all(reads(*names) for names in [("team-a",), ("team-a", "job-0"), ("team-a", "other", "job-1"), ("other", "job-1"),
                                           ("other", "team-a", "job-1"), ("team-a", "job"), ("ax2db.scope",)])
    first, *_, audited = logged()
    assert (first["session"], first["rule"]) == (f"{CGROUPS}/team-a/job-1", f"{home.path}/token")
    assert (audited["session"], audited["action"]) == (f"{CGROUPS}/team-a/job-0", "audit")
    assert as_root("detach", "--fleet").returncode == 0
    assert reads("team-a", "job-1") and reads("team-a", "job-2")


@pytest.mark.parametrize("rule, settings, cause", [
    ({"select": {"cgroup": "/" + "a" * 128}}, {}, "127 bytes at most"),
    ({"select": {"cgroup": "/job-[[:digit:]]"}}, {}, "cannot contain a class"),
    ({"select": {"cgroup": "/"}}, {}, "cgroup must be a path below /"), ({"selector": {}}, {}, 'unknown key "selector"'),
    ({"select": {"cgroup": "/a"}}, {"denyread": []}, "denyRead"), ({"select": {"cgroup": "/a"}, "settings": "absent"}, {}, "cannot read"),
    ({"select": {"cgroup": "/a"}}, {"network": {"allowedDomains": []}}, "cannot enforce the network lists"),
])
def test_a_bad_config_is_refused_with_its_cause(home, daemon, rule, settings, cause):
    home.write("fleet/agents.json", json.dumps({"sandbox": settings}))
    daemon.configure(rule)
    done = as_root("daemon", "--config", home.path / "fleet/config.json")
    assert done.returncode == 2 and cause in done.stderr


@pytest.mark.parametrize("driver", DRIVERS)
def test_pods_are_held_until_the_api_names_them(home, sessions, daemon, api, driver):
    def start(pod):
        uid = pod["metadata"]["uid"]
        names = [name.format(uid=uid, escaped=uid.replace("-", "_")) for name in DRIVERS[driver]]
        return sessions.shell(cgroup=below(sessions, CGROUPS, *names, f"cri-{CONTAINER}.scope", "nested"))

    pods = {name: kubernetes.pod(name, role="agent" if "agent" in name else "web") for name in ["agent", "web", "new-agent", "new-web", "late-web"]}
    kubernetes.changes = type(kubernetes.changes)()
    api.update(pods=[pods["web"], pods["agent"]], down=True)
    agent, web = start(pods["agent"]), start(pods["web"])
    daemon.configure({"select": {"namespaces": ["team"], "labels": {"role": "agent"}}})
    daemon.start()
    eventually(lambda: "503 the Kubernetes API answers 503" in daemon.get("/readyz"))
    web.allows("cat ~/token")
    api["down"] = False
    eventually(lambda: daemon.get("/readyz") == "ok\n")
    agent.refuses("cat ~/token")
    web.allows("cat ~/token")
    [event] = logged()
    assert (event["pod"], event["namespace"], event["container"]) == ("agent", "team", "main")

    new_agent, new_web = start(pods["new-agent"]), start(pods["new-web"])
    new_web.refuses("cat ~/token")
    with new_agent.spinning_on("~/token"):
        for name in "new-agent", "new-web":
            kubernetes.changes.put({"type": "ADDED", "object": pods[name]})
        new_web.soon_allows("cat ~/token")

    late_web = start(pods["late-web"])
    (kubernetes.ACCOUNT / "token").write_text(driver)
    api["pods"] = list(pods.values())
    kubernetes.changes.put({"type": "ERROR", "object": {"kind": "Status", "code": 410, "metadata": {}}})
    late_web.soon_allows("cat ~/token")
    new_agent.refuses("cat ~/token")


def test_pod_larger_than_one_message_is_identified(sessions, daemon, api):
    pod = kubernetes.pod("agent", role="agent")
    pod["metadata"]["labels"] |= {f"label-{index}": "x" * 60 for index in range(5000)}
    kubernetes.changes = type(kubernetes.changes)()
    api.update(pods=[pod], down=False)
    below(sessions, CGROUPS, "kubepods", f"pod{pod['metadata']['uid']}")
    daemon.configure({"select": {"labels": {"role": "agent"}}})
    daemon.start()
    eventually(lambda: "credguard_guarded_cgroups 1\n" in daemon.get("/metrics"))


def test_http_server_handles_split_invalid_and_idle_requests(daemon):
    def connect():
        return socket.create_connection(("127.0.0.1", 9477), timeout=60)

    def send_request(*parts):
        with connect() as client:
            for part in parts:
                client.sendall(part)
                assert daemon.get("/healthz") == "ok\n"
            return client.makefile("rb").read()

    daemon.configure()
    daemon.start()
    assert send_request(b"GET /hea", b"lthz?verbose HTTP/1.1\r\n", b"\r\n").endswith(b"\r\n\r\nok\n")
    assert send_request(b"GET /healthz HTTP/1.0\n\n").endswith(b"\r\n\r\nok\n")
    assert send_request(b"HEAD /healthz HTTP/1.1\r\n\r\n").endswith(b"\r\n\r\n")
    assert send_request(b"GET /absent HTTP/1.1\r\n\r\n").startswith(b"HTTP/1.1 404")
    assert send_request(b"POST /healthz HTTP/1.1\r\n\r\n").startswith(b"HTTP/1.1 405")
    assert send_request(b"not http\r\n\r\n").startswith(b"HTTP/1.1 400")
    idle_clients = [connect() for _ in range(32)]
    assert daemon.get("/healthz") == "ok\n"
    assert idle_clients[0].recv(1) == b""
    for client in idle_clients:
        client.close()


def test_listeners_do_not_spin_without_free_descriptors(daemon):
    def get_cpu_seconds():
        fields = pathlib.Path(f"/proc/{daemon.process.pid}/stat").read_text().split()
        return (int(fields[13]) + int(fields[14])) / 100

    daemon.configure()
    daemon.start()
    limits = resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, (3, limits[1]))
    with socket.create_connection(("127.0.0.1", 9477), timeout=60) as probe, socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as client:
        client.connect("/run/credguard/run-1")
        probe.sendall(b"GET /healthz HTTP/1.1\r\n\r\n")
        start_seconds = get_cpu_seconds()
        time.sleep(3)
        assert get_cpu_seconds() - start_seconds < 1.5
        resource.prlimit(daemon.process.pid, resource.RLIMIT_NOFILE, limits)
        assert probe.makefile("rb").read().endswith(b"ok\n")
