"""Ordinary work inside `run`: builds, caches, dev servers, and the summary at the end."""

import json
import socket
import urllib.request

import pytest
from support.home import denying
from support.machine import eventually


def test_a_cache_is_the_project_s_own_and_persists(home):
    home.write(".cache/tool/host")
    home.output("test ! -e ~/.cache/tool; mkdir -p ~/.cache/tool ~/.npm; echo kept | tee ~/.cache/tool/own ~/.npm/own")
    assert home.output("cat ~/.cache/tool/own ~/.npm/own") == "kept\nkept\n"
    assert home.bare("cd; ls -A . .cache/tool; mkdir other; cd other; credguard run ls -A ~") == ".:\n.cache\n.local\nproject\n\n.cache/tool:\nhost\nother\n"


def test_what_a_rule_names_in_a_cache_stays_the_host_s(home, sessions):
    for name in "browsers/a", "shared/a", "huggingface/token":
        home.write(f".cache/{name}")
    shell = sessions.start({"filesystem": {"allowRead": ["~/.cache/browsers"], "allowWrite": ["~/.cache/shared"]}})
    shell.allows("cat ~/.cache/browsers/a; echo changed >~/.cache/shared/a; touch ~/.cache/own")
    shell.refuses("touch ~/.cache/browsers/b", "Read-only")
    shell.refuses("cat ~/.cache/huggingface/token")
    assert (home.path / ".cache/shared/a").read_text() == "changed\n"
    home.write("project/later")
    home.settings(denying("~/project/later"))
    shell.soon_refuses("cat later")
    shell.allows("touch ~/.cache/own")


def test_a_link_planted_in_a_cache_leads_no_later_session_out(home):
    home.write("outside/file")
    home.output("mkdir -p ~/go ~/.cache; ln -s ~/outside ~/go/pkg; ln -s ~/outside ~/.cache/a")
    home.write("go/pkg/host")
    home.write(".cache/a/b/file")
    home.settings({"filesystem": {"allowRead": ["~/.cache/a/b"]}})
    home.run("touch ~/go/pkg/made ~/.cache/a/made")
    assert home.bare("ls ~/outside ~/go/pkg").split() == [f"{home.path}/go/pkg:", "host", f"{home.path}/outside:", "file"]


@pytest.mark.parametrize("address", ["127.0.0.1", "::1"])
def test_a_dev_server_is_published(home, sessions, address):
    home.write("project/big", "x" * 5_000_000)
    shell = sessions.start({}, "--publish", "8001:8000")
    shell.allows(f"/usr/bin/python3 -m http.server -b {address} >/dev/null 2>&1 & until curl -so /dev/null localhost:8000; do sleep 0.05; done")
    assert all(len(urllib.request.urlopen("http://127.0.0.1:8001/big").read()) == 5_000_000 for _ in range(3))
    assert "in use" in home.run("true", "--publish", "8001").stderr and home.run("true", "--publish", "70000").returncode == 125
    shell.close()
    eventually(lambda: socket.socket().connect_ex(("127.0.0.1", 8001)))


PROJECTS = {
    "c": ({"CMakeLists.txt": "cmake_minimum_required(VERSION 4.4)\nproject(a C)\nadd_executable(a a.c)\nenable_testing()\nadd_test(a a)\n",
           "a.c": "int main(void) { return 0; }\n"}, "cmake -B out; cmake --build out; ctest --test-dir out --no-tests=error"),
    "node": ({"package.json": json.dumps({"scripts": {"test": "node --test"}}), "lib/package.json": '{"name": "lib", "version": "1.0.0"}',
              "lib/index.js": "exports.a = 1", "a.test.js": "require('assert').equal(require('lib').a, 1)"},
             "npm pack ./lib; npm install --offline ./lib-1.0.0.tgz; npm test; ls ~/.npm/_cacache"),
    "python": ({"test_a.py": "import multiprocessing, unittest\nclass A(unittest.TestCase):\n def test(self):\n"
                             "  with multiprocessing.Manager() as m, multiprocessing.Pool(2) as p: assert p.map(abs, m.list([-1])) == [1]\n"},
               "/usr/bin/python3 -m venv --without-pip .venv; .venv/bin/python -m unittest test_a"),
    "go": ({"go.mod": "module a\n", "a.go": "package a\n"}, "go build; ls ~/.cache/go-build"),
    "java": ({"A.java": "class A { public static void main(String[] arguments) {} }\n"}, "javac A.java; java A"),
    "tmux": ({}, "tmux new-session -d 'touch made; tmux wait -S done; sleep 100'; tmux wait done; test -e made"),
}


@pytest.mark.parametrize("kind", PROJECTS)
def test_a_project_builds_and_passes_its_tests_with_nothing_blocked(home, kind):
    files, script = PROJECTS[kind]
    for name, text in files.items():
        home.write(f"project/{name}", text)
    home.bare("git init -q")
    home.env["npm_config_update_notifier"] = "false"
    done = home.run(f"set -e; {script}")
    assert done.returncode == 0 and "credguard:" not in done.stderr, done.stdout + done.stderr


def test_the_summary_names_each_block_once_with_its_setting(home, web):
    path = home.settings({"network": {"allowedDomains": ["*.github.com"], "deniedDomains": ["uploads.github.com"]}})
    first, second = home.run("for host in unlisted.example.net uploads.github.com; do curl -s http://$host/{1,2}; done").stderr.splitlines()
    assert "unlisted.example.net: not in network.allowedDomains" in first and str(path) in second and "would allow it" in second
    assert home.run("curl -s http://api.github.com/").stderr == ""
