"""A masked file under `run`, with and without the kernel guard."""

import pytest
from support.home import OTHER_SECRET, SECRET
from support.machine import USER, eventually

NEW = SECRET[::-1]


@pytest.fixture
def start(home, sessions, web):
    def start(path, extract=None, **sandbox):
        home.settings({"network": {"tlsTerminate": {}, "allowedDomains": ["api.github.com"]}, **sandbox,
                       "credentials": {"files": [{"path": path, "mode": "mask", "extract": extract}]}})
        if sessions.backend == "ns":
            return sessions.start()
        return sessions.shell(["credguard", "run", "--backend", "bpf", "--user", USER, "--"], uid=0)
    return start


def received(shell, web, sentinel):
    answer = shell.allows(f"curl -sS -H 'Authorization: {sentinel}' https://api.github.com/mirror")
    assert answer == sentinel
    return web.last.headers["Authorization"]


def test_the_copy_is_there_below_a_denied_home(home, web, start):
    home.write("store/token", SECRET)
    home.write("store/other")
    home.bare("ln ~/store/token alias")
    shell = start("~/store/token", filesystem={"denyRead": ["~/"], "allowRead": ["."]})
    assert received(shell, web, shell.allows("cat ~/store/token")) == SECRET
    assert shell("cat ~/store/other")[0] and shell("cat alias")[0] and shell("echo >~/store/token")[0]


def test_the_copy_is_there_behind_a_store_that_is_a_link(home, web, start):
    home.write("dotfiles/kube/token", SECRET)
    home.bare("ln -s dotfiles/kube ~/.kube")
    shell = start("~/.kube/token")
    assert received(shell, web, shell.allows("cat ~/.kube/token")) == SECRET


@pytest.mark.parametrize("place", ["store", "project/store"])
@pytest.mark.parametrize("rotate", [
    f"echo {NEW} >token", f"echo {NEW} >new; mv new token", f"rm token; sleep 0.1; echo {NEW} >token",
    f"mkdir v2; echo {NEW} >v2/token; ln -s v2 next; mv -T next now",
], ids=["in place", "by rename", "after removing it", "by a swap of links"])
def test_the_same_sentinel_yields_the_new_secret(home, web, start, place, rotate):
    home.write(f"{place}/{'v1/' if 'v2' in rotate else ''}token", SECRET)
    if "v2" in rotate:
        home.bare(f"cd ~/{place}; ln -s v1 now; ln -s now/token token")
    shell = start(f"~/{place}/token")
    sentinel = shell.allows(f"cat ~/{place}/token")
    home.bare(f"cd ~/{place}; {rotate}")
    eventually(lambda: received(shell, web, sentinel) == NEW)
    eventually(lambda: shell(f"cat ~/{place}/token") == (0, sentinel))


def test_each_sentinel_follows_its_own_profile(home, web, start):
    home.write("file", f"[a]\ntoken = {SECRET}\n[b]\ntoken = {OTHER_SECRET}\n")
    shell = start("~/file", "token = (.*)")
    first, second = shell.allows("sed -n 's/token = //p' ~/file").split()
    home.write("file", f"[new]\ntoken = {NEW}1\n[b]\ntoken = {NEW}2\n[a]\ntoken = {SECRET}\n")
    eventually(lambda: received(shell, web, second) == f"{NEW}2")
    assert received(shell, web, first) == SECRET


@pytest.mark.parametrize("remove", ["rm token", "mv token elsewhere", ": >token", "echo 'signed out' >token"])
def test_a_secret_that_leaves_its_file_stops_authenticating(home, web, start, remove):
    home.write("store/token", f"token={SECRET}\n")
    shell = start("~/store/token", "token=(.*)")
    sentinel = shell.allows("sed s/token=// ~/store/token").strip()
    request = f"curl -sS -H 'Authorization: Bearer {sentinel}' https://api.github.com/user"
    assert "octo" in shell.allows(request)
    home.bare(f"cd ~/store; {remove}")
    eventually(lambda: "octo" not in shell.allows(request))
    home.write("store/token", f"token={SECRET}\n")
    eventually(lambda: "octo" in shell.allows(request))
