"""What passes through the proxy arrives whole, and what fails says why."""

import hashlib

import pytest
from support.home import EXAMPLE, SECRET
from support.internet import BANNER_PORT, CLOSED_PORT, ECHO_PORT, HTTP2_PORT
from support.site import BIG

API = "https://api.github.com"
# Each protocol toward each, then plain HTTP, and a tunnel.
TERMINATED = [f"{version} {API}:{port}" for version in ["--http1.1", "--http2"] for port in [443, HTTP2_PORT]]
TERMINATED_AND_TUNNELLED = pytest.mark.parametrize("site", [*TERMINATED, "http://api.github.com", "https://uploads.github.com"])
DIGEST = hashlib.sha256(BIG).hexdigest()


@pytest.fixture(autouse=True)
def example(home, web):
    web.start_http2()
    home.settings(EXAMPLE)
    home.env["GH_TOKEN"] = SECRET


@TERMINATED_AND_TUNNELLED
@pytest.mark.parametrize("page", ["big", "unframed"])
def test_a_download_arrives_whole(home, site, page):
    assert DIGEST in home.output(f"curl -sS {site}/{page} | sha256sum")


@TERMINATED_AND_TUNNELLED
def test_a_slow_reader_loses_nothing(home, site):
    assert DIGEST in home.output(f"curl -sS {site}/big | (sleep 0.5; sha256sum)")


@TERMINATED_AND_TUNNELLED
def test_an_upload_keeps_its_length(home, web, site):
    home.write("project/big", BIG)
    assert home.output(f"curl -sS {site}/digest -T big") == DIGEST
    assert web.last.headers["Content-Length"] == str(len(BIG)) and "Transfer-Encoding" not in web.last.headers


@TERMINATED_AND_TUNNELLED
def test_a_chunked_upload_arrives_whole(home, site):
    home.write("project/big", BIG)
    assert home.output(f"cat big | curl -sS -T - {site}/digest") == DIGEST


@TERMINATED_AND_TUNNELLED
def test_responses_without_a_body_end(home, site):
    assert home.output(f"curl -sS -w '%{{http_code}} ' {site}/empty?[1-2]; curl -sSI {site}/big | grep -i ^content-length").lower() \
        == f"200 200 content-length: {len(BIG)}\n"


def test_clients_share_a_connection_to_the_host(home, web):
    home.output(f"curl -sS {API}/[1-5]; curl -sSI {API}/head; curl -sS -0 {API}/old")
    assert len(web.requests) == 7 and len({seen.peer for seen in web.requests}) == 1


def test_a_path_is_forwarded_unchanged(home, web):
    home.output(f"curl -sS --path-as-is '{API}:8443/@scope%2fname/../x?a=%20+b'")
    assert web.last.path == "/@scope%2fname/../x?a=%20+b"


@pytest.mark.parametrize("site", TERMINATED)
@pytest.mark.parametrize("coding", ["", "gzip"])
def test_an_event_stream_is_not_held_back(home, site, coding):
    assert "second" in home.output(f"curl -sSN --compressed {site}/events?{coding} | (read -r; curl -sS {API}/release; cat)")


@pytest.mark.parametrize("site", TERMINATED)
def test_200_connections_at_once_are_all_served(home, site):
    output = home.output(f"curl -sS -Z --parallel-immediate --parallel-max 200 -u :$GH_TOKEN {site}/user?[1-200]")
    assert output.count("octo") == 200


@pytest.mark.parametrize("host", ["api.github.com", "packages.example.com"])
def test_plain_tcp_is_carried(home, host):
    assert home.output(f"echo ping | socat -t 30 - TCP:{host}:{ECHO_PORT}") == "ping\n"
    assert home.output(f"head -1 </dev/tcp/{host}/{BANNER_PORT}") == "SSH-2.0-banner\n"


@pytest.mark.parametrize("port, options, issuer", [(8443, "", "credguard"), (8443, "-alpn postgresql", "Test CA"), (443, "-alpn other", "credguard")])
def test_tls_for_another_protocol_is_not_terminated_off_port_443(home, port, options, issuer):
    assert f"issuer=CN = {issuer}" in home.output(f"openssl s_client {options} -connect api.github.com:{port} </dev/null")


@pytest.mark.parametrize("site", TERMINATED)
def test_a_reader_that_stalls_slows_its_host_down(home, web, site):
    home.run(f"curl -sS {site}/endless | sleep 1")
    assert 0 < web.last.mebibytes < 80  # what curl's window and the kernel's buffers take


@pytest.mark.parametrize("target, cause", [
    (f"{API}:{CLOSED_PORT}/", "cannot connect: Connection refused"),
    (f"{API}/drop", "closed before its response ended"),
])
def test_a_failure_has_its_own_message(home, target, cause):
    done = home.run(f"curl -sS {target}")
    assert done.returncode == 0 and cause in done.stdout and cause in done.stderr


@pytest.mark.parametrize("site", TERMINATED)
def test_a_cut_response_does_not_pass_for_whole(home, site):
    assert home.run(f"curl -sSf {site}/cut").returncode in (18, 92, 22)  # a short body, a broken stream, or a 502


@pytest.mark.parametrize("fields", [
    r"Content-Length: 1\r\nTransfer-Encoding: chunked\r\n",
    r"Content-Length: 1\r\nContent-Length: 2\r\n",
    r"Transfer-Encoding: gzip\r\n",
    r"A: b\rHost: elsewhere\r\n",
    r"A: b\nC: d\r\n",
    r"Host: api.github.com\r\n",
    r"A: %0200000d\r\n",
])
def test_an_ambiguous_request_is_refused_and_sends_nothing(home, web, fields):
    done = home.run(rf"""printf "POST / HTTP/1.1\r\nHost: api.github.com\r\nAuthorization: $GH_TOKEN\r\n{fields}\r\n" |
        openssl s_client -quiet -connect api.github.com:443""")
    assert "Refused by credguard" in done.stdout and "blocked api.github.com:443" in done.stderr
    assert not web.requests
