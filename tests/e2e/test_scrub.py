"""What an inject host sends back never holds the secret."""

import base64
import hashlib

import pytest
from support.home import EXAMPLE, SECRET
from support.internet import HTTP2_PORT
from support.site import STORED, TEXT

API = "https://api.github.com"
BEARER = 'curl -sS -H "Authorization: Bearer $GH_TOKEN"'
SITES = pytest.mark.parametrize("site", [f"{version} {API}:{port}" for version in ["--http1.1", "--http2"] for port in [443, HTTP2_PORT]])


@pytest.fixture(autouse=True)
def example(home, web):
    web.start_http2()
    home.settings(EXAMPLE)
    home.env["GH_TOKEN"] = SECRET


def with_sentinel(home, script):
    return home.output(f"echo $GH_TOKEN; {script}").split("\n", 1)


@SITES
def test_an_echo_in_a_redirect_comes_back_as_the_sentinel(home, web, site):
    sentinel, answer = with_sentinel(home, f"{BEARER} -D - {site}/echo")
    assert web.saw(SECRET) and SECRET not in answer and answer.count(sentinel) == 2


@pytest.mark.parametrize("port", [443, HTTP2_PORT])
@pytest.mark.parametrize("client", [f"{BEARER} --http1.1 -D -", 'nghttp -v -H "Authorization: Bearer $GH_TOKEN"'])
def test_an_echo_byte_by_byte_and_in_a_trailer_does_too(home, client, port):
    sentinel, answer = with_sentinel(home, f"{client} {API}:{port}/trickle")
    assert SECRET[4:] not in answer and sentinel[4:] in answer.partition("x-was:" if "x-was:" in answer else "X-Was:")[2]


def test_an_echo_of_basic_comes_back_as_it_was_sent(home):
    sentinel, answer = with_sentinel(home, f"curl -sS -u me:$GH_TOKEN {API}/echo")
    assert base64.b64decode(answer.split()[3]).decode() == f"me:{sentinel}"


@SITES
@pytest.mark.parametrize("coding", ["gzip", "deflate"])
def test_a_compressed_echo_comes_back_as_the_sentinel(home, site, coding):
    sentinel, answer = with_sentinel(home, f"{BEARER} --compressed {site}/coded?{coding}")
    assert answer == f"{TEXT.decode()}Bearer {sentinel}{TEXT.decode()}"


def test_a_compressed_body_without_a_secret_passes_byte_for_byte(home):
    assert hashlib.sha256(STORED).hexdigest() in home.output(f"curl -sS {API}/stored | sha256sum")


@pytest.mark.parametrize("coding", ["compress", "gzip,br", "gzip,gzip"])
def test_a_compression_that_cannot_be_read_is_not_passed_on(home, coding):
    done = home.run(f"{BEARER} -w %{{http_code}} {API}/coded?{coding}")
    assert done.stdout.endswith("cannot be checked for secrets\n502") and "cannot be checked" in done.stderr


@pytest.mark.parametrize("options, asked", [
    ("-H 'Accept-Encoding: br, gzip;q=0.5, zstd, *'", "gzip;q=0.5"), ("-H 'Accept-Encoding: br'", "identity"), ("", "identity"),
    ("--compressed -r 10-", "identity"),
])
def test_only_what_can_be_read_is_asked_for(home, web, options, asked):
    home.output(f"curl -sS {options} {API}/")
    assert web.last.headers["Accept-Encoding"] == asked


@pytest.mark.parametrize("size", [10, 100000])
def test_a_response_keeps_a_true_length_when_the_sentinel_is_longer(home, size):
    home.env["GH_TOKEN"] = "hunter2"
    home.write("project/body", "." * size)
    sentinel, answer = with_sentinel(home, f"{BEARER} -i --data-binary @body {API}/mirror")
    head, body = answer.split("\n\n")
    assert body == f"{'.' * size}Bearer {sentinel if size == 10 else sentinel[:7]}" and f"content-length: {len(body)}" in head


def test_a_stream_that_stops_on_what_could_start_a_secret_goes_on(home):
    home.env["GH_TOKEN"] = "0123456789abcdef0123456789abcdef"
    assert "second" in home.output(f"curl -sSN -d =01 {API}/events | (read -rN 3; curl -sS {API}/release; cat)")
