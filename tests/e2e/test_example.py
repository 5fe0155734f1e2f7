"""The main job, with the example policy."""

import re

import pytest
from support.home import EXAMPLE, OTHER_SECRET, SECRET

BEARER = 'curl -sS -H "Authorization: Bearer $GH_TOKEN"'


@pytest.fixture(autouse=True)
def example(home, web):
    home.settings(EXAMPLE)
    home.write(".aws/credentials")
    home.env.update(GH_TOKEN=SECRET, NPM_TOKEN=OTHER_SECRET, GITHUB_TOKEN="ghp_DeniedAndMadeUp0123456789")


def test_a_denied_file_is_refused(home):
    home.refuses("cat ~/.aws/credentials", "Permission denied")


def test_a_denied_variable_is_unset(home):
    home.refuses("printenv GITHUB_TOKEN")


def test_a_masked_variable_is_a_new_sentinel_of_the_same_shape(home):
    first, second = (home.output("printf %s $GH_TOKEN") for _ in range(2))
    assert re.fullmatch("ghp_[A-Za-z0-9]{36}", first)
    assert len({first, second, SECRET}) == 3


def test_an_unset_variable_stays_unset(home):
    del home.env["GH_TOKEN"]
    assert home.output("echo ${GH_TOKEN-unset}") == "unset\n"


def test_curl_authenticates(home):
    assert "octo" in home.output(f"{BEARER} https://api.github.com/user")


def test_gh_authenticates(home):
    assert home.output("gh api user --jq .login") == "octo\n"


def test_another_allowed_host_gets_the_sentinel(home, web):
    sentinel = home.output(f"{BEARER} https://packages.example.com/user >/dev/null; printf %s $GH_TOKEN")
    assert web.last.headers["Authorization"] == f"Bearer {sentinel}"
    assert not web.saw(SECRET)


def test_a_mask_without_hosts_reaches_the_allowed_domains(home, web):
    home.output('curl -sS -H "Authorization: Bearer $NPM_TOKEN" https://packages.example.com/')
    assert web.last.headers["Authorization"] == f"Bearer {OTHER_SECRET}"


@pytest.mark.parametrize("target", ["unlisted.example.net", "203.0.113.2"])
def test_an_unlisted_host_gets_nothing(home, web, target):
    done = home.refuses(f"{BEARER} https://{target}/")
    assert re.search(f"blocked {target}.*: not in network.allowedDomains", done.stderr)
    assert len(web.requests) == 1  # the unguarded one


def test_nothing_is_printed_when_nothing_is_blocked(home):
    assert home.run(f"{BEARER} https://api.github.com/user").stderr == ""
