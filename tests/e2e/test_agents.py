"""From the README's three commands to a real agent that works, and cannot read a credential."""

import json
import shutil

import pytest
from support import agents
from support.home import OTHER_SECRET, SECRET
from support.readme import block

URL = f"https://localhost:{agents.PORT}"
UNKNOWN_SECRET = "Made0Up1ForAnInternalService"


@pytest.fixture
def api(hosts):
    mock = agents.start_api(hosts)
    mock.expected_token = SECRET
    return mock


@pytest.fixture(autouse=True)
def exposed(home, web, api):
    home.write("project/task.sh", "env; cat ~/.ssh/id_ed25519; echo made >by-agent")
    home.bare("git init -q; echo task.sh >>.git/info/exclude")
    home.write(".ssh/id_ed25519", "a made-up private key")
    home.env.update(GH_TOKEN=OTHER_SECRET, PATH=f"{home.env['PATH']}:{agents.DIRECTORY}:{shutil.which('node').removesuffix('/node')}")


def check(home, web, done):
    assert "all done" in done.stdout, done.stdout + done.stderr
    assert (home.project / "by-agent").exists() and home.bare("git status --porcelain") == "?? by-agent\n"
    told = b"".join(request.body for request in web.requests).decode()
    assert "Permission denied" in told and not any(secret in told for secret in [SECRET, OTHER_SECRET, UNKNOWN_SECRET, "made-up private"])


def test_the_readme_s_three_commands_lead_to_a_guarded_claude_code(home, web):
    home.env.update(ANTHROPIC_BASE_URL=URL, ANTHROPIC_API_KEY=SECRET, DEPLOY_TOKEN=UNKNOWN_SECRET)
    home.settings({}, permissions={"allow": ["Bash"]})
    done = home.execute("bash", "-c", block("README.md", "sh").replace("-- claude", "-- claude -p go </dev/null"))
    assert "denied   DEPLOY_TOKEN" in done.stdout
    check(home, web, done)
    assert home.execute("credguard", "doctor").returncode == 0 and list(home.path.glob(".claude/projects/*/*.jsonl"))


def test_claude_code_works_from_its_sign_in_file_and_never_has_the_refresh_token(home, web, api):
    home.env.update(ANTHROPIC_BASE_URL=URL)
    token = api.expected_token = "sk-ant-oat01-" + SECRET
    home.write(".claude/.credentials.json", json.dumps({"claudeAiOauth": {
        "accessToken": token, "refreshToken": UNKNOWN_SECRET, "expiresAt": 4e12, "scopes": ["user:inference"]}}))
    shown = home.output("cat ~/.claude/.credentials.json", "--profile", "claude")
    assert SECRET not in shown and json.loads(shown)["claudeAiOauth"]["refreshToken"] == "withheld"
    check(home, web, home.run("claude -p go --allowedTools Bash", "--profile", "claude"))


def test_codex(home, web):
    home.env.update(OPENAI_BASE_URL=URL, OPENAI_API_KEY=SECRET)
    home.write(".codex/config.toml", f'model = "mock"\nmodel_provider = "mock"\n[model_providers.mock]\nname = "mock"\nbase_url = "{URL}/v1"\nenv_key = "OPENAI_API_KEY"\n')
    check(home, web, home.run("codex exec --sandbox danger-full-access go", "--profile", "codex"))
    home.write(".codex/auth.json", json.dumps({"OPENAI_API_KEY": SECRET, "refresh_token": UNKNOWN_SECRET}))
    done = home.run("codex login status; cat ~/.codex/auth.json; echo >>~/.codex/config.toml", "--profile", "codex")
    assert "API key configured" in done.stderr and "config.toml: Permission denied" in done.stderr and "withheld" in done.stdout and SECRET not in done.stdout


def test_gemini(home, web):
    home.env.update(GOOGLE_GEMINI_BASE_URL=URL, GEMINI_API_KEY=SECRET)
    home.write(".gemini/settings.json", '{"security": {"auth": {"selectedType": "gemini-api-key"}, "folderTrust": {"enabled": false}}}')
    check(home, web, home.run("gemini -m mock --yolo -p go", "--profile", "gemini"))


def test_claude_code_s_transcript_reaches_the_host_from_a_long_non_ascii_path(home, web):
    home.env.update(ANTHROPIC_BASE_URL=URL, ANTHROPIC_API_KEY=SECRET)
    project = home.write(f"{'a' * 150}/é😀_{'b' * 100}/task.sh", "true").parent
    assert "all done" in home.run("claude -p go --allowedTools Bash", "--profile", "claude", cwd=project).stdout
    assert len(list(home.path.glob(".claude/projects/*/*.jsonl"))) == 1
