"""The proxy under attach, and `run --cgroup`."""

import json
import socket

import pytest
from support.home import EXAMPLE, OTHER_SECRET, SECRET, denying
from support.internet import ADDRESS, BANNER_PORT, ONLY_IN_DNS, far_side
from support.machine import PATH, USER, eventually, root
from support.sessions import CGROUPS, logged, status_of

USER_AT = 'curl -sS -H "Authorization: Bearer $GH_TOKEN" https://{}/user'
MASK = {"envVars": [{"name": "GH_TOKEN", "mode": "mask", "injectHosts": ["*.github.com"]}]}


@pytest.fixture
def attach(home, sessions, web):
    web.start_dns()

    def attach(network=None, cgroup=None, secret=SECRET, **others):
        if network is not None:
            home.settings({"network": {"tlsTerminate": {}, **network}, **others})
        cgroup = cgroup or sessions.cgroup()
        done = sessions.try_attach(cgroup, env={"PATH": PATH, "SSL_CERT_FILE": web.authority, "GH_TOKEN": secret})
        assert done.returncode == 0, done.stderr
        return cgroup
    return attach


def join(sessions, cgroup):
    return sessions.shell(["credguard", "run", "--user", USER, "--cgroup", cgroup, "--"], uid=0)


def datagram_arrives(shell):
    with far_side():
        far = socket.socket(type=socket.SOCK_DGRAM)
    with far:
        far.bind((ADDRESS, 9))
        shell(f"echo guarded | socat -u - UDP-SENDTO:{ADDRESS}:9; echo guarded >/dev/udp/{ADDRESS}/9")
        root(f"echo bare >/dev/udp/{ADDRESS}/9")
        return far.recv(100) != b"bare\n"


def test_a_command_that_joins_has_sentinels_that_authenticate(home, sessions, attach):
    cgroup = attach(EXAMPLE["network"], credentials=MASK)
    home.env.update(GH_TOKEN=SECRET, COPY=f"x {SECRET}", GITHUB_TOKEN=OTHER_SECRET)
    shell = join(sessions, cgroup)
    environment = shell.allows("env; id -un; cat /proc/self/cgroup")
    assert SECRET not in environment and OTHER_SECRET not in environment and f"{USER}\n0::/{cgroup.name}\n" in environment
    for host in "api.github.com", ONLY_IN_DNS, "six.github.com":
        assert "octo" in shell.allows(USER_AT.format(host))
    assert "Bad credentials" in shell.allows(USER_AT.format("packages.example.com"))
    assert shell.allows("curl -sS -w ' %{remote_ip}:%{remote_port}' https://api.github.com/") == f"hello\n {ADDRESS}:443"
    assert ("inject", "GH_TOKEN") in {(event["action"], event["rule"]) for event in logged() if event["session"] == str(cgroup)}


def test_an_allow_list_closes_the_rest(home, sessions, web, attach):
    shell = sessions.shell(cgroup=sessions.cgroup())
    attach({"allowedDomains": ["*.github.com"]}, shell.cgroup)
    assert shell.allows(f"curl -sS https://{ONLY_IN_DNS}/; head -1 </dev/tcp/api.github.com/{BANNER_PORT}") == "hello\nSSH-2.0-banner\n"
    for url in "https://unlisted.example.net/", "http://dns.example.net/", "http://127.0.0.1:8080/", "http://0:8080/":
        shell.refuses(f"curl -sS -o /dev/null {url}", "curl")
    assert not datagram_arrives(shell)
    assert {"unlisted.example.net:443", "dns.example.net", "127.0.0.1:8080"} <= {event["target"] for event in sessions.events(shell)}
    assert shell.allows("""socat TCP-LISTEN:8081,reuseaddr SYSTEM:'echo own' &
        until ss -Hltn | grep -q :8081; do sleep 0.01; done; cat </dev/tcp/127.0.0.1/8081""") == "own\n"


def test_with_a_star_other_hosts_are_left_as_they_were(sessions, web, attach):
    cgroup = attach({"allowedDomains": ["*"]}, credentials=MASK)
    shell = join(sessions, cgroup)
    assert "octo" in shell.allows(USER_AT.format(ONLY_IN_DNS)) and "octo" in shell.allows(USER_AT.format("api.github.com"))
    port = shell.allows("getent hosts dns.example.net | grep -q ^203; curl -sS -o /dev/null -w %{local_port} http://203.0.113.1:8080/")
    assert web.last.peer[1] == int(port)


def test_a_deny_list_takes_only_its_hosts_away(sessions, attach):
    shell = sessions.shell(cgroup=attach({"deniedDomains": [ONLY_IN_DNS, "six.github.com"]}))
    shell.allows("curl -sSf http://dns.example.net/ https://api.github.com/ http://203.0.113.1:8080/ http://localhost:8080/")
    for arguments in f"https://{ONLY_IN_DNS}/", f"--resolve {ONLY_IN_DNS}:443:{ADDRESS} https://{ONLY_IN_DNS}/", "https://six.github.com/":
        shell.refuses(f"curl -sS {arguments}", "curl")
    assert datagram_arrives(shell)


def test_the_lists_follow_the_settings_from_none_to_none(home, sessions, attach):
    shell = sessions.shell(cgroup=attach({}))
    assert status_of(shell.cgroup)["proxy"] == "none"
    home.settings({"network": {"allowedDomains": ["api.github.com"]}})
    eventually(lambda: status_of(shell.cgroup)["proxy"] == "running", 120)
    shell.refuses("curl -sS http://dns.example.net/", "resolve")
    shell.allows("curl -sS http://api.github.com/")
    home.settings(denying())
    shell.soon_allows("curl -sS http://dns.example.net/")
    assert datagram_arrives(shell)


def test_a_proxy_that_dies_opens_nothing_and_attach_brings_it_back(sessions, web, attach):
    cgroup = attach(EXAMPLE["network"], credentials=MASK)
    shell = join(sessions, cgroup)
    [own] = CGROUPS.glob(f"credguard-proxy-{cgroup.stat().st_ino}-*")
    (own / "cgroup.kill").write_text("1")
    eventually(lambda: status_of(cgroup)["proxy"] == "stopped")
    assert shell("curl -sS http://unlisted.example.net/")[0] and shell("curl -sS http://api.github.com/")[0] and not web.requests
    attach(None, cgroup, OTHER_SECRET)
    shell.allows(USER_AT.format("api.github.com"))
    assert web.saw(OTHER_SECRET)
    sessions.detach(cgroup)
    shell.allows("curl -sS http://unlisted.example.net/")
    assert not list(CGROUPS.glob(f"credguard-proxy-{cgroup.stat().st_ino}-*"))


def test_nested_lists_add_up(home, sessions, attach):
    outer = sessions.cgroup()
    inner = sessions.shell(cgroup=sessions.cgroup(outer))
    for cgroup, host in (inner.cgroup, "uploads.github.com"), (outer, "packages.example.com"):
        extra = home.write(f"{host}.json", json.dumps({"sandbox": {"network": {"allowedDomains": [ONLY_IN_DNS, host]}}}))
        sessions.attach(cgroup, "--settings", extra)
    inner.allows(f"curl -sSf http://{ONLY_IN_DNS}/")
    inner.refuses("curl -sSf http://uploads.github.com/", "curl")
    inner.refuses("curl -sSf http://packages.example.com/", "curl")
    sessions.detach(outer)
    sessions.detach(inner.cgroup)


def test_a_session_in_another_network_namespace_is_served_there(home, sessions, web, attach):
    cgroup = sessions.cgroup()
    hosts = home.write("hosts", f"{ADDRESS} inside.github.com\n")
    shell = sessions.shell(["nsenter", "--net=/run/netns/far", "unshare", "-m", "sh", "-c", f"mount --bind {hosts} /etc/hosts; $0"], cgroup, 0)
    attach({"allowedDomains": ["*.github.com", ADDRESS + ":80"]}, cgroup)
    assert shell.allows("curl -sS http://inside.github.com/") == "hello\n" and web.last.peer[0] == ADDRESS
    assert shell(f"curl -sS https://{ADDRESS}:8443/")[0]
    assert join(sessions, cgroup).allows("curl -sS http://inside.github.com/") == "hello\n"
