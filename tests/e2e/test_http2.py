"""What is particular to HTTP/2."""

import json

import pytest
from support.home import EXAMPLE, SECRET
from support.internet import BOTH_PORT, HTTP2_PORT

API = "https://api.github.com"
BEARER = '-H "Authorization: Bearer $GH_TOKEN"'

# Sends each list of fields as a request, checks nothing itself, and prints what comes of the last.
RAW = """import json, os, socket, ssl, sys, h2.config, h2.connection, h2.events
context = ssl.create_default_context()
context.set_alpn_protocols(["h2"])
peer = context.wrap_socket(socket.create_connection(("api.github.com", int(sys.argv[1]))), server_hostname="api.github.com")
connection = h2.connection.H2Connection(h2.config.H2Configuration(validate_outbound_headers=False, normalize_outbound_headers=False))
connection.initiate_connection()
connection.increment_flow_control_window(1 << 30)
for number, fields in enumerate(json.load(open("requests"))):
    stream = 1 + 2 * number
    usual = {":method": "GET", ":scheme": "https", ":authority": "api.github.com", ":path": "/", "authorization": "Bearer " + os.environ["GH_TOKEN"]}
    connection.send_headers(stream, [*(usual | fields).items()], end_stream=True)
while True:
    peer.sendall(connection.data_to_send())
    for event in connection.receive_data(peer.recv(65536) or sys.exit("closed")):
        if getattr(event, "stream_id", 0) == stream and isinstance(event, h2.events.DataReceived):
            print(event.data.decode())
        if getattr(event, "stream_id", 0) == stream and isinstance(event, (h2.events.StreamEnded, h2.events.StreamReset)):
            sys.exit()
"""


@pytest.fixture(autouse=True)
def example(home, web):
    web.start_http2()
    home.settings(EXAMPLE)
    home.env["GH_TOKEN"] = SECRET


def send_raw(home, *requests, port=443):
    home.write("project/raw.py", RAW)
    home.write("project/requests", json.dumps(requests))
    return home.run(f"/usr/bin/python3 raw.py {port}")


@pytest.mark.parametrize("version, port, near, far", [
    ("--http2", BOTH_PORT, "2", "2"), ("--http1.1", BOTH_PORT, "1.1", "1.1"), ("--http1.1", HTTP2_PORT, "1.1", "2"), ("--http2", 443, "2", None),
])
def test_the_host_gets_the_client_s_protocol_where_it_has_that(home, web, version, port, near, far):
    assert home.output(f"curl -sS {BEARER} {version} -w ' %{{http_version}}' {API}:{port}/user") == f'{{"login": "octo"}} {near}'
    assert web.last.headers["Via"] == (far and f"{far} nghttpx")


@pytest.mark.parametrize("port", [443, HTTP2_PORT])
def test_a_request_s_trailers_arrive(home, web, port):
    home.write("project/body")
    home.output(f"nghttp --no-content-length -d body --trailer 'x-sum: 42' {API}:{port}/")
    assert (web.last.body, web.last.headers["X-Sum"]) == (b"content\n", "42")


def test_cookies_are_joined_and_swapped(home, web):
    home.output(f'nghttp -H "cookie: a=1" -H "cookie: session=$GH_TOKEN" {API}/')
    assert web.last.headers.get_all("Cookie") == [f"a=1; session={SECRET}"]


@pytest.mark.parametrize("port", [443, HTTP2_PORT])
def test_a_stream_that_is_not_read_holds_up_no_other(home, port):
    assert "octo" in send_raw(home, *[{":path": "/big"}] * 3, {":path": "/user"}, port=port).stdout


def test_requests_that_a_host_turns_away_as_it_closes_are_repeated(home, web):
    home.write("project/body")
    assert "1500 2xx" in home.output(f"h2load -n 1500 -m 50 -d body {API}:{HTTP2_PORT}/")
    assert len(web.requests) == 1500


@pytest.mark.parametrize("fields", [
    {":authority": "uploads.github.com"}, {"host": "uploads.github.com"}, {"a": "b\r\nHost: elsewhere"}, {"a b": "c"},
    {":path": "/ HTTP/1.1\r\nHost: elsewhere"}, {":method": "GET / HTTP/1.1"}, {"transfer-encoding": "chunked"}, {"content-length": "5"},
    {f"a{number}": "0" * 50000 for number in range(3)},
], ids=lambda fields: next(iter(fields)))
def test_a_bad_request_is_refused_and_sends_nothing(home, web, fields):
    assert "blocked api.github.com:443" in send_raw(home, fields).stderr
    assert not web.requests
