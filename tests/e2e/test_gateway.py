"""Outgoing proxies, IPv6, and a CA of the user's own."""

import pytest
from support.home import EXAMPLE, SECRET
from support.internet import ADDRESS, ADDRESS6, BANNER_PORT, FILES, PROXY_SOURCE_ADDRESS

USER = 'curl -sS -H "Authorization: Bearer $GH_TOKEN" https://api.github.com/user'
HTTP_PORT, LOGIN_PORT, SOCKS_PORT, SOCKS_LOGIN_PORT = 3128, 3129, 1080, 1081
THROUGH = PROXY_SOURCE_ADDRESS


def with_network(**keys):
    return EXAMPLE | {"network": EXAMPLE["network"] | keys}


@pytest.fixture(autouse=True)
def proxies(home, web):
    if HTTP_PORT not in web.programs:
        home.bare(f"ip address add {THROUGH}/24 dev near", user=0)
    for port, login in (HTTP_PORT, ""), (LOGIN_PORT, "BasicAuth me pass.word"):
        (FILES / f"{port}.conf").write_text(f"Port {port}\nListen 127.0.0.1\nBind {THROUGH}\n{login}\n"
                                            f"ConnectPort 443\nConnectPort {BANNER_PORT}\n")
        web.start(port, "tinyproxy", "-d", "-c", FILES / f"{port}.conf", far=False)
    for port, login in (SOCKS_PORT, []), (SOCKS_LOGIN_PORT, ["-u", "me", "-P", "pass.word"]):
        web.start(port, "microsocks", "-i", "127.0.0.1", "-p", port, "-b", THROUGH, *login, far=False)
    home.settings(EXAMPLE)
    home.env["GH_TOKEN"] = SECRET


def sources(web):
    return [seen.peer[0] == THROUGH for seen in web.requests]


@pytest.mark.parametrize("url", [f"http://127.0.0.1:{HTTP_PORT}/", f"localhost:{HTTP_PORT}", f"http://me:pass%2Eword@localhost:{LOGIN_PORT}",
                                 f"socks5h://localhost:{SOCKS_PORT}", f"socks5://me:pass.word@127.0.0.1:{SOCKS_LOGIN_PORT}"])
def test_the_launcher_s_proxy_carries_swapped_tunnelled_and_plain_requests(home, web, url):
    home.env.update(HTTPS_PROXY=url, http_proxy=url)
    output = home.output(f"{USER}; curl -sSf https://uploads.github.com/ http://uploads.github.com/; env")
    assert "octo" in output and "Eword" not in output and "pass.word" not in output and sources(web) == [True] * 3


@pytest.mark.parametrize("exceptions, through", [
    ("*", False), ("a.com, github.com", False), (".github.com", False), ("api.github.com:443", False),
    ("api.github.com:8443", True), ("hub.com", True), ("203.0.113.0/24", True),
])
def test_no_proxy_names_the_exceptions(home, web, exceptions, through):
    home.env.update(HTTPS_PROXY=f"localhost:{HTTP_PORT}", NO_PROXY=exceptions)
    assert "octo" in home.output(USER) and sources(web) == [through]


def test_no_proxy_takes_ranges(home, web):
    home.settings({"network": {"allowedDomains": [ADDRESS]}})
    for exceptions in "203.0.112.0/23", "203.0.112.0/24":
        home.env.update(HTTPS_PROXY=f"localhost:{HTTP_PORT}", NO_PROXY=exceptions)
        home.output(f"curl -sS https://{ADDRESS}/")
    assert sources(web) == [False, True]


@pytest.mark.parametrize("keys", [{"httpProxyPort": HTTP_PORT}, {"socksProxyPort": SOCKS_PORT}])
def test_a_port_in_the_settings_carries_everything(home, web, keys):
    home.settings(with_network(**keys))
    home.env["NO_PROXY"] = "*"
    assert home.output(f"{USER}; head -1 </dev/tcp/uploads.github.com/{BANNER_PORT}") == '{"login": "octo"}SSH-2.0-banner\n'
    assert sources(web) == [True]
    home.refuses("curl -sSf http://inward.github.com:8080/", "a local address")


@pytest.mark.parametrize("url, cause", [
    (f"localhost:{LOGIN_PORT}", "wants another login (407)"), (f"socks5://localhost:{SOCKS_LOGIN_PORT}", "wants another login"),
    ("localhost:9", "cannot connect to the outgoing proxy"), ("ftp://me:pass.word@localhost", "HTTPS_PROXY must be"),
])
def test_a_proxy_that_fails_is_not_gone_around(home, web, url, cause):
    home.env["HTTPS_PROXY"] = url
    errors = home.run(USER).stderr
    assert cause in errors and "pass.word" not in errors and not web.requests


@pytest.mark.parametrize("allowed, host", [("six.github.com", "six.github.com"), ("[2001:DB8:0::2]", f"[{ADDRESS6}]")])
def test_a_host_with_only_ipv6_gets_the_secret(home, allowed, host):
    home.settings({"network": {"tlsTerminate": {}, "allowedDomains": [allowed]}, "credentials": {"envVars": [{"name": "GH_TOKEN", "mode": "mask"}]}})
    assert "octo" in home.output(USER.replace("api.github.com", host))


def test_a_denied_address_is_refused_under_any_name(home):
    home.settings(with_network(deniedDomains=[f"[::ffff:{ADDRESS}]"]))
    home.refuses("curl -sSf https://uploads.github.com/", "which is in network.deniedDomains")


@pytest.mark.parametrize("algorithm", ["rsa:2048", "ed25519"])
def test_a_supplied_authority_signs_and_its_key_is_denied(home, open_home, algorithm):
    home.bare(f"cd; openssl req -x509 -newkey {algorithm} -nodes -keyout ca.key -out ca.pem -subj /CN=Own")
    home.settings(with_network(tlsTerminate={"caCertPath": "~/ca.pem", "caKeyPath": "~/ca.key"}))
    assert home.output(f"{USER}; {USER} --cacert ~/ca.pem").count("octo") == 2
    home.refuses("cat ~/ca.key")


def test_a_supplied_authority_that_cannot_sign_stops_the_run(home, web):
    home.bare("cd; openssl genpkey -algorithm ed25519 -out ca.key")
    home.settings(with_network(tlsTerminate={"caCertPath": str(web.authority), "caKeyPath": "~/ca.key"}))
    done = home.run("touch ran")
    assert done.returncode == 125 and "no PEM certificate for the key" in done.stderr and not (home.project / "ran").exists()
