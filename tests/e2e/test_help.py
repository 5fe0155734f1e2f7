"""Help, the manual page, completion and the JSON Schema, each through the program that reads it."""

import json
import re

import jsonschema
import pytest
from support.home import EXAMPLE
from support.machine import eventually
from support.readme import TOP


def test_every_command_and_option_is_in_the_help_the_manual_page_and_the_docs(home):
    page = home.execute("bash", "-c", "credguard generate man | MANWIDTH=200 man --warnings -l -")
    docs = (TOP / "docs/commands.md").read_text()
    commands = re.findall(r"^  (\w+) {2,}", home.bare("credguard --help"), re.M)
    assert len(commands) == 13 and not page.stderr
    for command in commands:
        text = home.bare(f"credguard {command} --help")
        assert f"credguard {command}" in text.partition("Example:")[2] and f"credguard {command}" in docs
        assert all(option in page.stdout and option in docs for option in re.findall(r"^  (-\S+)", text, re.M))
    assert re.fullmatch(r"credguard [\d.]+\n", home.bare("credguard --version"))


@pytest.mark.parametrize("shell, start", [
    ("bash --norc", "source <(credguard generate bash)"), ("fish --no-config", "credguard generate fish | source"),
    ("zsh -f", "credguard generate zsh >_credguard; fpath+=$PWD; autoload compinit; compinit -u")])
def test_completion(home, shell, start):
    home.env["TMUX_TMPDIR"] = str(home.path)
    home.bare(f"tmux new-session -d -x 150 '{shell}'; tmux send-keys '{start}; touch ready' Enter")
    try:
        eventually((home.project / "ready").exists)
        for keys, line in ("credguard ru", "credguard run"), ("--prof", "run --profile"), ("gem", "--profile gemini"):
            home.bare(f"tmux send-keys -- '{keys}' Tab")
            eventually(lambda: line in home.bare("tmux capture-pane -p"))
    finally:
        home.execute("tmux", "kill-server")


@pytest.mark.parametrize("sandbox", [
    EXAMPLE, {"network": None, "excludedCommands": 1}, {"credentials": {"preset": None}}, {"credentials": {"preset": "all"}},
    {"credentials": {"files": [{"path": "a"}]}}, {"credentials": {"other": 1}}, {"network": {"httpProxyPort": 0}}, {"filesystem": {"denyRead": [None]}}])
def test_the_schema_agrees_with_credguard(home, sandbox):
    text = home.bare("credguard generate schema")
    assert text == (TOP / "policy/settings.schema.json").read_text()
    home.settings(sandbox)
    assert jsonschema.Draft7Validator(json.loads(text)).is_valid({"sandbox": sandbox}) == (home.execute("credguard", "policy").returncode == 0)
