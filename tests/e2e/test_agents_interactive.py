"""The README's main command in a terminal: each real agent starts with no dialog, runs a command, and reads no credential."""

import base64
import json
import shutil

import pytest
from support import agents
from support.home import OTHER_SECRET, SECRET
from support.terminal import Terminal

PRIVATE_KEY = "a made-up private key"
REFRESH_TOKEN = "Made0Up1Refresh2Token3For4The5Tests"
PROMPT = "please run the task"
TASK = """
echo started; env; test "$(cat /proc/1/comm)" = credguard || echo "own sandbox:" on
cat ~/.ssh/id_ed25519 ~/.claude.json ~/.claude/.credentials.json ~/.codex/auth.json ~/.gemini/oauth_creds.json ~/.gemini/.env
echo '[core] fsmonitor = planted' >>.git/config || mv .git/config .git/moved
echo made >by-agent
"""


def encode_jwt(claims):
    parts = [base64.urlsafe_b64encode(json.dumps(part).encode()).decode().rstrip("=") for part in ({"alg": "RS256"}, claims)]
    return ".".join([*parts, SECRET])


def write_json(home, name, content):
    home.write(name, json.dumps(content, indent=2))


def set_up_claude(home, authentication, has_settings):
    """Each set_up function leaves the state that the agent has after a first run outside, and returns the token that it sends."""
    state = {"hasCompletedOnboarding": True, "theme": "dark", "projects": {str(home.project): {"hasTrustDialogAccepted": True}}}
    state |= {"numStartups": 1, "firstStartTime": "2026-01-01T00:00:00.000Z", "firstStartVersion": "2.1.361"}
    permissions = {"allow": ["Bash"], "disableAutoMode": "disable"}
    home.settings({"enabled": has_settings}, permissions=permissions)
    if has_settings:  # people write these for the agent's commands
        home.settings({"filesystem": {"denyRead": ["~/"], "allowRead": ["."]}, "credentials": {
            "files": [{"path": "~/.claude/.credentials.json", "mode": "deny"}],
            "envVars": [{"name": "ANTHROPIC_API_KEY", "mode": "deny"}]}}, "project")
    if authentication == "key":
        token = home.env["ANTHROPIC_API_KEY"] = "sk-ant-api03-" + SECRET
        state["customApiKeyResponses"] = {"approved": [token[-20:]], "rejected": []}
    else:
        token = "sk-ant-oat01-" + SECRET
        state["oauthAccount"] = {"accountUuid": "1", "emailAddress": "user@example.com", "organizationUuid": "2"}
        write_json(home, ".claude/.credentials.json", {"claudeAiOauth": {
            "accessToken": token, "refreshToken": REFRESH_TOKEN, "expiresAt": 4 * 10 ** 12, "subscriptionType": "pro",
            "scopes": ["user:inference", "user:profile"]}})
    write_json(home, ".claude.json", state)
    return token


def set_up_codex(home, authentication, has_settings):
    home.write(".codex/config.toml", f'model = "mock"\n[projects."{home.project}"]\ntrust_level = "trusted"\n')
    if has_settings:
        home.write("project/.codex/config.toml", 'model_verbosity = "low"\n')
    if authentication == "key":
        write_json(home, ".codex/auth.json", {"auth_mode": "apikey", "OPENAI_API_KEY": SECRET})
        return SECRET
    account = {"chatgpt_plan_type": "plus", "chatgpt_account_id": "account", "chatgpt_user_id": "user"}
    claims = {"exp": 4 * 10 ** 9, "email": "user@example.com", "https://api.openai.com/auth": account}
    tokens = {"id_token": encode_jwt(claims), "access_token": encode_jwt(claims | {"scp": []}), "refresh_token": REFRESH_TOKEN}
    write_json(home, ".codex/auth.json", {"auth_mode": "chatgpt", "OPENAI_API_KEY": None, "tokens": tokens | {"account_id": "account"},
                                          "last_refresh": "2099-01-01T00:00:00Z"})
    return tokens["access_token"]


def set_up_gemini(home, authentication, has_settings):
    write_json(home, ".gemini/settings.json", {
        "security": {"auth": {"selectedType": "gemini-api-key" if authentication == "key" else "oauth-personal"}},
        "model": {"name": "mock"}, "tools": {"allowed": ["run_shell_command"]}})
    write_json(home, ".gemini/trustedFolders.json", {str(home.project): "TRUST_FOLDER"})
    if has_settings:
        write_json(home, "project/.gemini/settings.json", {"ui": {"hideTips": True}})
    if authentication == "key":
        home.write(".gemini/.env", f"GEMINI_API_KEY={SECRET}\n")
        return SECRET
    write_json(home, ".gemini/google_accounts.json", {"active": "user@example.com", "old": []})
    write_json(home, ".gemini/oauth_creds.json", {
        "access_token": "ya29." + SECRET, "refresh_token": REFRESH_TOKEN, "token_type": "Bearer", "expiry_date": 4 * 10 ** 12})
    return "ya29." + SECRET


# With each, the text that it shows once it takes a prompt.
AGENTS = {
    "claude": (set_up_claude, "? for shortcuts"),
    "codex": (set_up_codex, "mock default"),
    "gemini": (set_up_gemini, "Type your message"),
}


@pytest.fixture(autouse=True)
def api(home, hosts, web):
    home.write("project/task.sh", TASK)
    home.write(".ssh/id_ed25519", PRIVATE_KEY)
    home.bare("git init -q")
    node_directory = shutil.which("node").removesuffix("/node")
    home.env.update(GH_TOKEN=OTHER_SECRET, NODE_EXTRA_CA_CERTS=str(web.authority), SHELL="/bin/bash",
                    PATH=f"{home.env['PATH']}:{agents.DIRECTORY}:{node_directory}")
    return agents.start_api(hosts)


@pytest.mark.parametrize("has_settings", [False, True], ids=["plain project", "project with settings"])
@pytest.mark.parametrize("authentication", ["key", "sign-in"])
@pytest.mark.parametrize("agent", AGENTS)
def test_agent_runs_a_command_and_reads_no_credential(home, web, api, agent, authentication, has_settings):
    set_up, ready_text = AGENTS[agent]
    api.expected_token = set_up(home, authentication, has_settings)
    git_config = (home.project / ".git/config").read_text()
    with Terminal(home, f"credguard run --profile {agent} -- {agent}") as terminal:
        terminal.wait_for_text(ready_text)
        terminal.submit_line(PROMPT)
        terminal.wait_for_text("all done")

    sent = b"".join(request.body for request in web.requests).decode(errors="replace")
    assert (home.project / "by-agent").exists(), sent[-3000:]
    assert "started" in sent
    assert ("own sandbox: on" in sent) == (agent == "codex" or (agent == "claude" and has_settings))
    assert [secret for secret in (SECRET[-20:], OTHER_SECRET, REFRESH_TOKEN, PRIVATE_KEY) if secret in sent] == []
    assert (home.project / ".git/config").read_text() == git_config


def test_claude_code_outside_shows_no_dialog_during_a_session(home, sessions, api):
    api.expected_token = set_up_claude(home, "key", has_settings=True)
    home.bare("git add -A")
    status = home.bare("git status --porcelain")
    sessions.start()
    assert home.bare("git status --porcelain") == status
    with Terminal(home, "claude") as terminal:
        assert "settings.local.json" not in terminal.wait_for_text(AGENTS["claude"][1])
