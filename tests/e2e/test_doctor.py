"""doctor, and the settings that init makes of its findings."""

import json
import subprocess

import pytest
from support.home import EXAMPLE, OTHER_SECRET, SECRET, denying

PLAIN = "Made0Up1Value2Of3No4Known5Kind"
KEY = "-----BEGIN PRIVATE KEY-----\nmade up\n-----END PRIVATE KEY-----\n"


def doctor(home, *options):
    done = home.execute("credguard", "doctor", "--json", *options)
    assert not any(value in done.stdout + done.stderr for value in [SECRET, OTHER_SECRET, PLAIN]), done.stdout
    report = json.loads(done.stdout)
    assert done.returncode == bool(report["findings"]) and all(finding["cure"] for finding in report["findings"])
    return report | {"status": {entry["name"].replace(str(home.path), "~"): entry["status"] for entry in report["credentials"]}}


@pytest.fixture
def stocked(home):
    home.env.update(GH_TOKEN=SECRET, GITHUB_TOKEN=OTHER_SECRET, DEPLOY_TOKEN=PLAIN, VAULT_TOKEN=PLAIN[::-1])
    home.write(".ssh/id_ed25519", KEY)
    home.write(".bashrc", f"export BILLING_API_KEY={PLAIN}x\nexport EDITOR=vi\n")
    for name in ".env", "app/[id]/$x/.env.local", ".env.example", "node_modules/package/.env":
        home.write(f"project/{name}", f"PORT=80\nDB_PASSWORD={PLAIN}\n")
    home.write("project/server.pem", KEY)
    home.write("project/public.pem", KEY.replace("PRIVATE KEY", "CERTIFICATE"))
    home.write("project/.env.test", "PORT=80\nAPI_TOKEN=your-token-here\nSECRET=${OTHER}\n")


def test_an_empty_home_has_no_findings(home):
    report = doctor(home)
    assert not report["findings"] and not report["credentials"] and report["kernel"]["namespaces"] and not report["kernel"]["bpf"]


def test_each_credential_is_denied_masked_or_exposed(home, stocked):
    home.settings(EXAMPLE)
    assert doctor(home)["status"] == {
        "GH_TOKEN": "masked", "GITHUB_TOKEN": "denied", "VAULT_TOKEN": "denied", "~/.ssh": "denied", "DEPLOY_TOKEN": "denied",
        "BILLING_API_KEY": "denied", "~/project/.env": "masked", "~/project/app/[id]/$x/.env.local": "masked", "~/project/server.pem": "exposed"}


def test_a_setting_is_told_from_a_secret(home):
    secrets = {"MY_GH": SECRET, "DATABASE_URL": "postgres://app:hunter22@db/app", "dbPassword": "hunter22", "SIGNING": KEY,
               "SLACK_WEBHOOK_URL": "https://hooks.example.com/" + PLAIN, "SERVICE_SECRET_KEY": "/" + PLAIN + "Ab+cd/efgh"}
    home.env.update(secrets, MAX_THINKING_TOKENS="32000", TOKENIZERS_PARALLELISM="false", TOKEN_URL="https://example.com/token", SSH_AUTH_SOCK="/run/agent",
                    API_TOKEN_FILE="/run/secrets/api", PASSWORD_MIN_LENGTH="12", GPG_KEY="A035C8C19219BA821ECEA86B64E628F8D684696D", OLDPWD="/some/where",
                    TOKEN_BUDGET="generous", USE_TOKEN="true", GIT_ASKPASS="/usr/bin/ask", CACHE_KEY="linux-x64-main", REDIS_URL="redis://cache:6379/0",
                    KEYBOARD_LAYOUT="dvorak-uk", GIT_AUTHOR_NAME="Somebody", XAUTHORITY="/run/user/x")
    assert doctor(home)["status"] == dict.fromkeys(secrets, "denied")


def test_what_settings_reopen_is_exposed(home, stocked):
    home.settings({"filesystem": {"allowRead": ["~/.ssh/id_ed25519"]},
                   "credentials": {"envVars": [{"name": "GH_TOKEN", "mode": "mask", "extract": "(none)", "onExtractNoMatch": "warn"}]}})
    status = doctor(home)["status"]
    assert status["~/.ssh/id_ed25519"] == status["GH_TOKEN"] == "exposed"
    home.settings({"credentials": {"preset": "none"}})
    assert doctor(home)["status"]["~/.ssh"] == "exposed"


def test_keys_without_effect_are_named_with_their_file(home):
    user = home.settings({"enabled": False, "excludedCommands": ["git"], "credentials": {"envVars": [{"name": "A", "mode": "mask"}]}})
    project = home.settings({"network": {"tlsTerminate": {}}}, "project")
    report = doctor(home)
    problems = {finding["problem"].split(":")[0]: finding for finding in report["findings"]}
    assert "tlsTerminate" in problems[str(user)]["cure"] and "ignored tlsTerminate" in problems[str(project)]["problem"]
    assert [line.split()[1] for line in report["unused"]] == ["enabled", "excludedCommands"]
    assert {entry["scope"] for entry in report["scopes"] if entry["files"]} == {"user", "project"}


def test_colour_is_for_a_terminal_only(home, stocked):
    def screen(**variables):
        return home.execute("script", "-qec", "credguard doctor", "/dev/null", env=home.env | {"TERM": "xterm", **variables}).stdout
    assert "\x1b[31m" in screen() and "\x1b" not in screen(NO_COLOR="1") + home.execute("credguard", "doctor").stdout


def test_init_prints_and_changes_nothing(home, stocked):
    credentials = json.loads(home.bare("credguard init"))["sandbox"]["credentials"]
    assert {entry["name"]: entry["mode"] for entry in credentials["envVars"]} == {
        "DEPLOY_TOKEN": "deny", "VAULT_TOKEN": "deny", "BILLING_API_KEY": "deny"}
    assert not (home.path / ".claude").exists()


def test_init_write_leaves_nothing_exposed_and_the_tools_working(home, stocked, web):
    before = '\ufeff{"model": "é", "big": 12345678901234567890, "env": {"MAIL_PASSWORD": "%s"},\r\n"sandbox": null}' % (PLAIN + "y")
    real = home.write("dotfiles/settings.json", before, 0o640)
    home.bare("mkdir ~/.claude; ln -s ~/dotfiles/settings.json ~/.claude; echo mine >~/.claude/settings.json.bak; credguard init --write")
    after = json.loads(real.read_text())
    assert (after["model"], after["big"], real.stat().st_mode & 0o777) == ("é", 12345678901234567890, 0o640)
    assert (home.path / ".claude/settings.json.bak.1").read_bytes() == before.encode() and (home.path / ".claude/settings.json.bak").read_text() == "mine\n"
    assert not doctor(home)["findings"]
    seen = home.run("env; cat ~/.bashrc ~/.claude/* .env app/*/*/.env.local; gh api user", "--profile", "github").stdout
    assert "octo" in seen and PLAIN not in seen and SECRET not in seen
    assert "needs no change" in home.execute("credguard", "init", "--write").stderr


def test_init_keeps_what_the_user_has_decided(home):
    home.env["GH_TOKEN"] = SECRET
    home.settings({"credentials": {"envVars": [{"name": "GH_TOKEN", "mode": "deny"}]}})
    assert json.loads(home.bare("credguard init")) == {"sandbox": {}}


def test_init_write_loses_nothing_when_it_cannot_go_on(home, stocked):
    path = home.write(".claude/settings.json", '{"model": "x", // mine\n}')
    assert home.execute("credguard", "init", "--write").returncode == 2 and "// mine" in path.read_text()
    before = home.settings(denying("~/x")).read_text()
    done = home.execute("bash", "-c", "trap '' XFSZ; ulimit -f 0; credguard init --write", capture_output=False, stdout=subprocess.PIPE, stderr=subprocess.STDOUT)
    assert done.returncode == 1 and "cannot write" in done.stdout and path.read_text() == before and list(path.parent.iterdir()) == [path]


def test_init_never_widens_where_a_secret_goes(home):
    home.env.update(GH_TOKEN=SECRET, NPM_TOKEN=OTHER_SECRET)
    home.settings({"network": {"tlsTerminate": {}, "allowedDomains": ["packages.example.com"]}, "credentials": {"envVars": [{"name": "NPM_TOKEN", "mode": "mask"}]}})
    home.bare("credguard init --write")
    assert [entry["injectHosts"] for entry in home.policy()["variables"] if entry["mode"] == "mask"] == [["packages.example.com"]]


def test_init_write_never_leaves_settings_that_stop_a_session(home):
    home.env.update({"odd name_TOKEN": PLAIN, "GH_TOKEN": SECRET})
    home.bare(f"mkdir $'\\xff'; echo A_TOKEN={PLAIN} | tee '.env.a ' $'\\xff'/.env; git init -q; git add -A")
    home.settings({"network": {"allowManagedDomainsOnly": True}}, "managed")
    assert "unset it" in home.execute("credguard", "init", "--write").stderr
    assert home.run("cat .env.a* */.env").stderr.count("Permission denied") == 2
