"""explain agrees with `run`, and suggest turns events into settings."""

import json

import pytest
from support.home import EXAMPLE, SECRET


def explain(home, *arguments):
    done = home.execute("credguard", "explain", "--json", *arguments)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)


def test_explain_says_what_run_does_with_each_path(home, open_home):
    names = [".ssh/id", ".ssh/config", "plain", "project/file", "project/.mcp.json", "shared/file", ".cache/x", "private/a", "private/open/a"]
    for name in names:
        home.write(name)
    home.bare("ln ~/.ssh/id hard; ln -s ~/private/a soft")
    home.settings({"filesystem": {"allowWrite": ["~/shared"], "denyRead": ["~/private"], "allowRead": ["~/private/open"]}})
    for path in [*(home.path / name for name in names), "hard", "soft"]:
        for question, script in {"--read": f"cat {path}", "--write": f"echo >>{path}"}.items():
            assert explain(home, question, path)["verdict"] == ("deny" if home.run(script).returncode else "allow"), script


@pytest.mark.parametrize("question, subject, verdict, rule", [
    ("--env", "GH_TOKEN", "mask", "GH_TOKEN"), ("--env", "GITHUB_TOKEN", "deny", "GITHUB_TOKEN"), ("--host", "API.github.com:443", "allow", "*.github.com"),
    ("--read", "~/.ssh/absent/key", "deny", "/.ssh")])
def test_a_verdict_comes_with_its_rule_and_file(home, question, subject, verdict, rule):
    path = home.settings(EXAMPLE)
    found = explain(home, question, subject)
    assert found["verdict"] == verdict and found["rule"].endswith(rule) and found["source"].startswith(f"{path}:")
    assert home.bare(f"credguard explain {question} '{subject}'").startswith(f"{verdict} ")


def test_a_star_does_not_explain_a_metadata_address_as_allowed(home):
    home.settings({"network": {"allowedDomains": ["*"]}})
    assert [explain(home, "--host", host)["verdict"] for host in ["example.net", "169.254.169.254", "localhost:80"]] == ["allow", "deny", "deny"]


@pytest.mark.parametrize("arguments", [[], ["--env", "A", "--host", "b"], ["--host", "http://a/"]])
def test_explain_takes_one_good_question(home, arguments):
    assert home.execute("credguard", "explain", *arguments).returncode == 2


def test_what_suggest_proposes_lets_the_command_work(home, web):
    script = "curl -sSf https://unlisted.example.net/"
    assert home.run(script, "--events", home.path / "events").returncode
    home.write("more.json", home.bare("credguard suggest --events ~/events"))
    assert home.output(script, "--settings", home.path / "more.json") == "hello\n"


def test_suggest_opens_no_credential_and_nothing_that_runs_later(home, open_home):
    home.env["GH_TOKEN"] = SECRET
    refused = [("read", "~/.ssh/id"), ("write", "~/.bashrc"), ("write", "~/file"), ("write", "/usr/bin/git"), ("net", "/run/docker.sock"),
               ("net", "169.254.169.254:80"), ("env", "VAULT_TOKEN")]
    events = [*refused, ("write", "~/out/a/b"), ("write", "~/out/c"), ("write", "~/.cache/d/e"), ("net", "203.0.113.9:5432"), ("env", "GH_TOKEN")]
    lines = [json.dumps({"time": "t", "session": "s", "action": "audit", "kind": kind, "target": target.replace("~", str(home.path)), "rule": "r"})
             for kind, target in events * 2]
    done = home.execute("credguard", "suggest", "--events", "-", input="\r\n".join(lines))
    sandbox = json.loads(done.stdout)["sandbox"]
    assert sandbox["filesystem"] == {"allowWrite": ["~/out"]} and "203.0.113.9:5432" in sandbox["network"]["allowedDomains"]
    assert [entry["mode"] for entry in sandbox["credentials"]["envVars"]] == ["mask"] and done.stderr.count("left out") == len(refused)
