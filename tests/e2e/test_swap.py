"""Where a sentinel becomes the secret, and where it does not."""

import copy
import json

import pytest
from support.home import EXAMPLE, SECRET

API = "https://api.github.com"
BEARER = 'curl -sS -H "Authorization: Bearer $GH_TOKEN"'


@pytest.fixture(autouse=True)
def sandbox(home, web):
    home.settings(EXAMPLE)
    home.env["GH_TOKEN"] = SECRET
    return copy.deepcopy(EXAMPLE)


@pytest.mark.parametrize("arguments", [
    f'-H "Authorization: token $GH_TOKEN" {API}',
    f'-H "X-Api-Key: $GH_TOKEN" {API}',
    f'-H "PRIVATE-TOKEN: $GH_TOKEN" {API}',
    f'-b "a=1; session=$GH_TOKEN" {API}',
])
def test_a_credential_is_swapped(home, web, arguments):
    home.output(f"curl -sS {arguments}")
    assert web.saw(SECRET)


@pytest.mark.parametrize("field, arguments", [
    ("access_token", f'"{API}/?a=1&access_token=$GH_TOKEN"'),
    ("client_secret", f'-d "grant=x&client_secret=$GH_TOKEN" {API}'),
    ("token", f'''--json '{{"token": "'$GH_TOKEN'"}}' {API}'''),
    ("X-Licence", f'-H "x-licence: $GH_TOKEN" {API}'),
])
def test_field_is_swapped_only_if_inject_fields_lists_it(home, web, sandbox, field, arguments):
    for fields, is_swapped in (None, False), (["other"], False), ([field], True):
        sandbox["credentials"]["envVars"][1]["injectFields"] = fields
        home.settings(sandbox)
        done = home.run(f"curl -sSf {arguments}")
        assert done.returncode == 0
        assert web.saw(SECRET) == is_swapped
        assert ("injectFields" in done.stderr) != is_swapped


def test_inject_fields_does_not_swap_nested_or_partial_values(home, web, sandbox):
    sandbox["credentials"]["envVars"][1]["injectFields"] = ["token"]
    home.settings(sandbox)
    home.output(f'''curl -sSf --json '{{"a": {{"token": "'$GH_TOKEN'"}}, "token": "see '$GH_TOKEN'"}}' {API}''')
    assert web.requests and not web.saw(SECRET)


def test_basic_is_decoded_swapped_and_encoded(home):
    assert "octo" in home.output(f"curl -sS -u octo:$GH_TOKEN {API}/user")


QUOTED = [
    ("headers", f'-A "agent $GH_TOKEN" {API}'),
    ("url", f'"{API}/search?q=$GH_TOKEN"'),
    ("url", f"{API}/$GH_TOKEN"),
    ("body", f'''--json '{{"body": "my token is '$GH_TOKEN'"}}' {API}'''),
    ("body", f'''--json '{{"history": [{{"token": "'$GH_TOKEN'"}}]}}' {API}'''),
    ("body", f'-H "Content-Type: text/plain" -d "token=$GH_TOKEN" {API}'),
]


@pytest.mark.parametrize("part, arguments", QUOTED)
def test_a_quoted_sentinel_is_plain_text_unless_inject_in_says_so(home, web, sandbox, part, arguments):
    done = home.run(f"curl -sSf {arguments} >/dev/null && printf %s $GH_TOKEN")
    assert done.returncode == 0 and web.saw(done.stdout) and not web.saw(SECRET)
    assert "injectIn" in done.stderr

    sandbox["credentials"]["envVars"][1]["injectIn"] = [part]
    home.settings(sandbox)
    home.output(f"curl -sS {arguments}")
    assert web.saw(SECRET)


def test_gh_posts_an_issue_that_quotes_the_sentinel(home, web):
    sentinel = home.output('gh api repos/o/r/issues -f body="see $GH_TOKEN" >/dev/null; printf %s $GH_TOKEN')
    assert json.loads(web.last.body) == {"body": f"see {sentinel}"}
    assert web.last.headers["Authorization"] == f"token {SECRET}"


def test_plain_http_needs_its_option(home, web, sandbox):
    assert "allowPlaintextInject" in home.run(f"{BEARER} http://api.github.com/user").stderr
    assert web.requests and not web.saw(SECRET)
    sandbox["credentials"]["allowPlaintextInject"] = True
    home.settings(sandbox)
    assert "octo" in home.output(f"{BEARER} http://api.github.com/user")


def test_without_tls_terminate_nothing_is_swapped_and_start_up_says_so(home, web, sandbox):
    del sandbox["network"]["tlsTerminate"]
    home.settings(sandbox)
    done = home.run(f"{BEARER} {API}/user")
    assert "Bad credentials" in done.stdout and "tlsTerminate" in done.stderr
    assert not web.saw(SECRET)


def test_an_excluded_host_is_never_terminated(home, web, sandbox):
    sandbox["network"]["tlsTerminate"] = {"excludeDomains": ["api.github.com"]}
    home.settings(sandbox)
    assert "Bad credentials" in home.output(f"{BEARER} --cacert {web.authority} {API}/user")


def test_a_host_header_for_another_host_is_refused(home, web):
    assert "not the host that was dialled" in home.output(f"{BEARER} -H 'Host: uploads.github.com' {API}/")
    assert not web.requests


def test_the_host_is_checked_on_every_request_of_a_connection(home, web):
    home.output(f"curl -sS {API}/ --next -H \"Authorization: Bearer $GH_TOKEN\" -H 'Host: uploads.github.com' {API}/")
    assert len(web.requests) == 1 and not web.saw(SECRET)


def test_a_server_name_for_another_host_is_refused(home, web):
    home.refuses(f"{BEARER} --connect-to ::api.github.com: https://unlisted.example.net/", "server name")
    assert len(web.requests) == 1


def test_a_host_that_cannot_prove_its_name_gets_no_byte(home, web, sandbox):
    sandbox["credentials"]["envVars"][1]["injectHosts"] = ["*.github.com"]
    home.settings(sandbox)
    assert "certificate was refused: hostname mismatch" in home.output(f"{BEARER} -k https://impostor.github.com/")
    del home.env["SSL_CERT_FILE"]
    assert "certificate was refused" in home.output(f"{BEARER} -k {API}/")
    assert not web.requests


def test_events_name_the_variable_and_never_its_value(home):
    home.run(f"{BEARER} {API}/echo; curl https://unlisted.example.net", "--events", "../events")
    text = (home.path / "events").read_text()
    events = [json.loads(line) for line in text.splitlines()]
    assert {(event["action"], event["target"]) for event in events} == {
        ("inject", "api.github.com:443"), ("scrub", "api.github.com:443"), ("deny", "unlisted.example.net")}
    assert events[0]["rule"] == "GH_TOKEN" and SECRET not in text


def test_the_session_authority_is_strict_and_constrained(home):
    output = home.output("""
        openssl s_client -connect api.github.com:443 </dev/null 2>/dev/null >/tmp/leaf
        openssl verify -x509_strict -purpose sslserver -CAfile $SSL_CERT_FILE /tmp/leaf
        openssl x509 -in $SSL_CERT_FILE -noout -ext nameConstraints""")
    assert "/tmp/leaf: OK" in output and "DNS:api.github.com" in output and "packages" not in output


def test_a_swap_is_the_same_however_the_request_is_split(home, web, sandbox):
    sandbox["credentials"]["envVars"][1]["injectFields"] = ["key", "access_token"]
    home.settings(sandbox)
    home.write("project/send.py", r"""
import os, random, socket, ssl, time
token = os.environ["GH_TOKEN"]
body = f'{{"text": "x", "access_token": "{token}"}}'
request = (f"POST /?key={token} HTTP/1.1\r\nHost: api.github.com\r\nAuthorization: token {token}\r\nContent-Type: application/json\r\n"
           f"Content-Length: {len(body)}\r\n\r\n{body}").encode()
peer = ssl.create_default_context().wrap_socket(socket.create_connection(("api.github.com", 443)), server_hostname="api.github.com")
peer.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
for seed in range(30):
    cuts = sorted(random.Random(seed).sample(range(1, len(request)), seed))
    for start, end in zip([0, *cuts], [*cuts, None]):
        peer.sendall(request[start:end])
        time.sleep(0.001)
    while not peer.recv(999).endswith(b"hello\n"):
        pass
""")
    home.output("/usr/bin/python3 send.py")
    [seen] = {f"{request.path}{request.headers}{request.body}" for request in web.requests}
    assert len(web.requests) == 30 and seen.count(SECRET) == 3
