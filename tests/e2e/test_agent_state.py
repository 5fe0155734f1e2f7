"""What a session with an agent's profile sees of that agent's state."""

import json
import re

import pytest
from support.machine import UID, root

OTHER_PROJECT_TEXT = "text of another project"


def encode_path(path):
    return re.sub("[^a-zA-Z0-9]", "-", str(path))


@pytest.fixture(params=["default", "preset none", "allowRead", "relocated", "linked", "own sandbox"])
def claude_directory(request, home):
    """Claude Code's state directory, under each configuration that changes how the session sees it."""
    settings = {
        "preset none": {"credentials": {"preset": "none"}},
        "allowRead": {"filesystem": {"allowRead": ["~/"]}},
        "own sandbox": {"enabled": True, "filesystem": {"denyRead": ["~/"], "allowRead": ["."]}},
    }.get(request.param, {})
    directory = home.path / ".claude"
    if request.param == "relocated":
        directory = home.env["CLAUDE_CONFIG_DIR"] = "/run/claude-state"
        root(f"install -d -o {UID} -g {UID} {directory}")
    if request.param == "linked":
        home.bare("mkdir -p ~/dotfiles/claude; ln -s dotfiles/claude ~/.claude")
    home.write(f"{directory}/settings.json", json.dumps({"sandbox": settings}))
    yield directory
    root("rm -rf /run/claude-state")


def test_claude_shares_only_this_project_s_history_with_the_host(home, claude_directory):
    own_directory = f"{claude_directory}/projects/{encode_path(home.project)}"
    for name in "projects/-other/memory/MEMORY.md", "history.jsonl", "file-history/a/b", "todos/a.json", "plans/a.md":
        home.write(f"{claude_directory}/{name}", OTHER_PROJECT_TEXT)
    home.write(f"{own_directory}/memory/MEMORY.md", "outside\n")
    search = f"grep -rsl '{OTHER_PROJECT_TEXT}' {claude_directory}/ | wc -l"
    assert home.bare(search) == "5\n"
    assert home.run(search, "--profile", "claude").stdout == "0\n"
    home.output(f"echo inside >>{own_directory}/memory/MEMORY.md; echo prompt >>{claude_directory}/history.jsonl", "--profile", "claude")
    assert home.bare(f"cat {own_directory}/memory/MEMORY.md {claude_directory}/history.jsonl") == f"outside\ninside\n{OTHER_PROJECT_TEXT}"
    assert home.output(f"cat {claude_directory}/history.jsonl", "--profile", "claude") == "prompt\n"


@pytest.mark.parametrize("agent, instructions", [("claude", "CLAUDE.md"), ("codex", "AGENTS.md"), ("gemini", "GEMINI.md")])
def test_instructions_and_skills_are_read_only_and_transcripts_are_hidden(home, agent, instructions):
    home.write(f".{agent}/{instructions}", "instructions\n")
    home.write(f".{agent}/sessions/transcript")
    home.write("dotfiles/skill/SKILL.md", "skill\n")
    home.bare(f"cd ~/.{agent}; mkdir skills; ln -s ~/dotfiles/skill skills")
    script = f"cd ~/.{agent}; cat {instructions} skills/skill/SKILL.md; test ! -e sessions"
    assert home.output(script, "--profile", agent) == "instructions\nskill\n"
    for name in instructions, "skills/new", "skills/skill/SKILL.md":
        assert home.run(f"echo changed >~/.{agent}/{name}", "--profile", agent).returncode == 1
        home.bare(f"echo changed >~/.{agent}/{name}")


def test_claude_json_has_no_entry_of_another_project(home):
    entry = {"hasTrustDialogAccepted": True, "lastSessionFirstPrompt": "text"}
    projects = {str(path): entry for path in (home.project, home.path, home.path / "project-two")}
    home.write(".claude.json", json.dumps({"theme": "dark", "projects": projects, "githubRepoPaths": {"owner/other": ["/other"]}}))
    assert json.loads(home.output("cat ~/.claude.json", "--profile", "claude")) == {
        "theme": "dark", "projects": {str(home.project): entry, str(home.path): {"hasTrustDialogAccepted": True}}, "githubRepoPaths": {}}


def test_linked_work_tree_shares_the_repository_s_memory(home):
    memory = home.write(f".claude/projects/{encode_path(home.project)}/memory/MEMORY.md", "shared\n")
    home.bare("git init -q; git -c user.name=a -c user.email=a@example.com commit -q --allow-empty -m a; git worktree add -q ~/linked")
    assert home.run(f"cat {memory}", "--profile", "claude", cwd=home.path / "linked").stdout == "shared\n"
    home.bare("mkdir ~/downloaded; cp ~/linked/.git ~/downloaded")
    assert "No such file" in home.run(f"cat {memory}", "--profile", "claude", cwd=home.path / "downloaded").stderr
