"""Which hosts and sockets a session reaches."""

import os
import socket

import pytest
from support.home import EXAMPLE, SECRET
from support.internet import ADDRESS, far_side


def allowing(*hosts, **others):
    return {"network": {"allowedDomains": list(hosts), **others}}


def test_without_a_list_no_host_is_reachable(home, web):
    home.refuses("curl -sS https://api.github.com/")


def test_deny_wins(home, web):
    home.settings(allowing("*.github.com", deniedDomains=["API.github.com."]))
    home.refuses("curl -sS https://api.github.com/", "deniedDomains")
    assert home.output("curl -sS https://uploads.github.com/") == "hello\n"


def test_a_port_narrows_a_rule(home, web):
    home.settings(allowing("api.github.com:8443"))
    home.refuses("curl -sS https://api.github.com/", "blocked api.github.com:443")
    assert home.output("curl -sS https://api.github.com:8443/") == "hello\n"


def test_an_address_can_be_allowed(home, web):
    home.settings(allowing(ADDRESS))
    assert home.output(f"curl -sS https://{ADDRESS}/") == "hello\n"


def test_a_name_that_resolves_inward_is_refused(home, web):
    home.settings(allowing("*.github.com"))
    home.refuses("curl -sSf http://inward.github.com:8080/", "a local address")


@pytest.mark.parametrize("host", ["localhost", "127.0.0.1", "203.0.113.1"])
def test_a_star_does_not_open_the_host_itself(home, web, host):
    home.settings(allowing("*"))
    home.refuses(f"curl -sSf http://{host}:8080/")


def test_localhost_is_the_session_s_own_first_and_then_the_host_s(home, web):
    home.settings(allowing("localhost"))
    assert home.output("""
        curl -sS http://localhost:8080/
        socat TCP-LISTEN:8080,reuseaddr SYSTEM:'echo own' &
        until ss -Hltn | grep -q :8080; do sleep 0.01; done
        cat </dev/tcp/127.0.0.1/8080""") == "hello\nown\n"


def test_no_datagram_leaves(home, web):
    home.settings(allowing("*.github.com", ADDRESS))
    with far_side():
        far = socket.socket(type=socket.SOCK_DGRAM)
    with far:
        far.bind((ADDRESS, 53))
        home.run(f"getent hosts data.unlisted.test; echo guarded >/dev/udp/{ADDRESS}/53")
        home.bare(f"echo bare >/dev/udp/{ADDRESS}/53")
        assert far.recv(100) == b"bare\n"


@pytest.fixture
def host_socket(home):
    path = str(home.path / "agent.sock")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(path)
        listener.listen()
        os.chmod(path, 0o777)
        yield path


def test_a_host_s_socket_is_refused_until_allowed(home, open_home, host_socket):
    connect = f"socat -u /dev/null UNIX-CONNECT:{host_socket}"
    home.refuses(connect, "allowUnixSockets")
    home.settings({"network": {"allowUnixSockets": [host_socket]}}, "project")
    home.refuses(connect)
    home.settings({"network": {"allowUnixSockets": [host_socket]}})
    home.output(connect)


def test_the_session_s_own_sockets_work(home):
    assert home.output("""python3 -c '
import multiprocessing
with multiprocessing.Manager() as manager:
    print(manager.list([42])[0])'""") == "42\n"


def test_hosts_and_injection_follow_the_settings(home, sessions, web):
    home.env["GH_TOKEN"] = SECRET
    shell = sessions.start(EXAMPLE)
    user = 'curl -sSf -H "Authorization: Bearer $GH_TOKEN" https://api.github.com/user'
    shell.allows(user)
    home.settings(allowing("unlisted.example.net", "api.github.com"))
    shell.soon_allows("curl -sS https://unlisted.example.net/")
    shell.refuses("curl -sS https://uploads.github.com/", "resolve")
    shell.refuses(user, "401")
