"""A request that the host did not process is retried, and slow look-ups delay no other host."""

import contextlib
import hashlib
import socket
import ssl

import h2.config
import h2.connection
import h2.events
import pytest
from h2.errors import ErrorCodes
from support.home import EXAMPLE, SECRET
from support.internet import ADDRESS, FILES, far_side
from support.machine import root
from support.site import BIG, Site

PORT = 4446
HOST = f"https://api.github.com:{PORT}"
refused_paths = set()


class RefusingSite(Site):
    """Over HTTP/2, refuses a request as its path says. Replies with the SHA-256 of the body."""

    def handle(self):
        self.request_count = 0
        if self.request.selected_alpn_protocol() != "h2":
            return super().handle()
        self.h2 = h2.connection.H2Connection(h2.config.H2Configuration(client_side=False, header_encoding="ascii"))
        self.h2.initiate_connection()
        self.streams = {}
        while data := self.request.recv(1 << 16):
            for event in self.h2.receive_data(data):
                if isinstance(event, h2.events.RequestReceived):
                    self.streams[event.stream_id] = dict(event.headers)[":path"], hashlib.sha256()
                elif isinstance(event, h2.events.DataReceived):
                    self.streams[event.stream_id][1].update(event.data)
                    self.h2.acknowledge_received_data(event.flow_controlled_length, event.stream_id)
                elif isinstance(event, h2.events.StreamEnded):
                    self.answer_stream(event.stream_id, *self.streams[event.stream_id])
            self.request.sendall(self.h2.data_to_send())

    def answer_stream(self, stream_id, path, digest):
        if path == "/http1_goaway":
            self.h2.close_connection(ErrorCodes.HTTP_1_1_REQUIRED, last_stream_id=0)
        elif path == "/http1_reset":
            self.h2.reset_stream(stream_id, ErrorCodes.HTTP_1_1_REQUIRED)
        elif path not in refused_paths:
            refused_paths.add(path)
            self.h2.reset_stream(stream_id, ErrorCodes.REFUSED_STREAM)
        else:
            self.h2.send_headers(stream_id, [(":status", "200")])
            self.h2.send_data(stream_id, digest.hexdigest().encode(), end_stream=True)

    def page(self):
        """Over HTTP/1.1, closes a connection instead of answering its second request."""
        self.request_count += 1
        if self.request_count == 2:
            self.close_connection = True
        else:
            self.page_digest()


@pytest.fixture(scope="module", autouse=True)
def refusing_server(hosts):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(FILES / "site.pem", FILES / "site.key")
    context.set_alpn_protocols(["h2", "http/1.1"])
    with far_side():
        hosts.serve(ADDRESS, PORT, RefusingSite, context)


@pytest.fixture(autouse=True)
def example(home, web):
    home.settings(EXAMPLE)
    home.env["GH_TOKEN"] = SECRET
    refused_paths.clear()


def write_body(home, size):
    """Returns the SHA-256 of the file."""
    home.write("project/body", BIG[:size])
    return hashlib.sha256(BIG[:size]).hexdigest()


@pytest.mark.parametrize("path", ["refused", "http1_reset", "http1_goaway"])
@pytest.mark.parametrize("size", [0, 1 << 20])
def test_unprocessed_post_is_retried(home, path, size):
    digest = write_body(home, size)
    assert home.output(f"curl -sS --http2 --data-binary @body {HOST}/{path}") == digest


@pytest.mark.parametrize("path, code", [("refused", "REFUSED_STREAM"), ("http1_reset", "HTTP_1_1_REQUIRED")])
def test_client_gets_the_error_code_if_the_body_is_too_large_to_replay(home, path, code):
    write_body(home, 17 << 20)
    assert f"error_code={code}" in home.run(f"nghttp -v -d body {HOST}/{path}").stdout


@pytest.mark.parametrize("method, size", [("PUT", 10), ("PUT", 1 << 20), ("PUT", 17 << 20), ("DELETE", 0)])
def test_idempotent_request_survives_a_stale_connection(home, method, size):
    digest = write_body(home, size)
    script = f"curl -sS --http1.1 -o /dev/null {HOST}/; curl -sS --http1.1 -X {method} --data-binary @body {HOST}/"
    assert home.output(script) == digest


def test_post_on_a_stale_connection_is_not_sent_twice(home, web):
    home.output(f"curl -sS --http1.1 {HOST}/; curl -sS --http1.1 -d body {HOST}/")
    assert [request.method for request in web.requests] == ["GET", "POST"]


@contextlib.contextmanager
def use_silent_name_server():
    """Makes each DNS look-up outside the session block for a minute."""
    original = root("cat /etc/resolv.conf")
    with socket.socket(type=socket.SOCK_DGRAM) as server:
        server.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)  # dnsmasq can have the wildcard address
        server.bind(("127.0.0.77", 53))
        root("cat >/etc/resolv.conf", input="nameserver 127.0.0.77\noptions timeout:30 attempts:2\n")
        try:
            yield
        finally:
            root("cat >/etc/resolv.conf", input=original)


def test_unanswered_lookups_do_not_delay_another_host(home):
    with use_silent_name_server():
        output = home.output("""curl -s -Z --parallel-immediate -m 1 'https://silent[1-8].github.com/' || echo timeout
            curl -sS -m 20 https://api.github.com/""")
    assert output == "timeout\nhello\n"
