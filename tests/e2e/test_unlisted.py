"""Secrets that no rule lists: variables, and the project's .env files."""

import base64
import json
import re

import pytest
from support.home import EXAMPLE, OTHER_SECRET, SECRET
from support.machine import eventually

PLAIN = "Made0Up1Value2Of3No4Known5Kind"
COMMIT = "git -c user.name=t -c user.email=t@example.com commit -qm m"
HASH = "9fceb02d0ae598e95dc970b74767f19372d61af8"
PRIVATE_KEY = "-----BEGIN PRIVATE KEY-----\n" + "TWFkZSB1cCBmb3IgdGhlIHRlc3Rz" * 2 + "\n-----END PRIVATE KEY-----"

WITHHELD = {
    "DEPLOY_TOKEN": PLAIN, "dbPassword": "hunter22", "MY_GH": SECRET, "SIGNING": PRIVATE_KEY, "SSHPASS": "correcthorse",
    "SLACK_WEBHOOK_URL": "https://hooks.example.com/T0a1B2c3/B4d5E6f7", "SERVICE_SECRET_KEY": "/Ab1Cd2Ef3Gh4Ij5Kl6Mn7Op8Qr9St0Uv+cd/efgh",
    "PIN_PASSWORD": "20240229", "ADMIN_PW": "$ecret!23",
    "JWT_SIGNING_KEY": "k3Jd8sLq0Zp5Xw2Vb7Nm", "API_KEYS": "a1b2c3d4e5f6,g7h8i9j0k1l2", "OP_SESSION_work": "u7Yt6Re5Wq4As3Df2Gh1",
    "JWTSECRET": "not-so-random", "UNRELATED_NAME": PLAIN, "CLIENT_SECRET_PROD": "opensesame",
}
TRIMMED = {
    "DATABASE_URL": ("postgres://app:pg-pass-1@db:5432/app?sslmode=require", "postgres://app@db:5432/app?sslmode=require"),
    "MAILER_DSN": ("smtp://me:p%40ssword@mail.example.com:587", "smtp://me@mail.example.com:587"),
    "CI_REPOSITORY_URL": (f"https://ci:{PLAIN}@example.com/a.git", "https://ci@example.com/a.git"),
    "SENTRY_DSN": ("https://f0e1d2c3b4a596870f1e@errors.example.com/1", "https://errors.example.com/1"),
    "JAVA_OPTS": ("-Xmx1g -Ddb.password=swordfish -Dport=80", "-Xmx1g -Ddb.password= -Dport=80"),
    "SQL": ("Server=db;User Id=sa;Password=letmein;Encrypt=true", "Server=db;User Id=sa;Password=;Encrypt=true"),
    "GIT_CONFIG_VALUE_1": ("Authorization: Bearer z9Y8x7W6v5U4t3S2r1Q0", ""),
}
HARMLESS = {
    # A developer's shell
    "SSH_AUTH_SOCK": "/run/user/1000/keyring/ssh", "XAUTHORITY": "/run/user/1000/.mutter-Xwaylandauth.AB12C3", "GPG_KEY": HASH.upper(),
    "GNOME_KEYRING_CONTROL": "/run/user/1000/keyring", "PASSWORD_STORE_KEY": "me@example.com", "STARSHIP_SESSION_KEY": "2748193056172839",
    "DBUS_SESSION_BUS_ADDRESS": "unix:path=/run/user/1000/bus,guid=0a1b2c3d4e5f60718293a4b5c6d7e8f9", "KEYTIMEOUT": "1",
    "LS_COLORS": "rs=0:di=01;34:*.key=00;90:*.pat=38;5;13:*.token=00:*.bak=00;90:", "GIT_ASKPASS": "/usr/share/code/askpass.sh",
    "TERM_SESSION_ID": "w0t0p0:5F1C2B3A-1D2E-4F5A-8B9C-0D1E2F3A4B5C", "KITTY_PUBLIC_KEY": "1:a8Bc7De6Fg5Hi4Jk3Lm2No1Pq",
    "KEYBOARD_LAYOUT": "dvorak-uk",
    "PYTHON_KEYRING_BACKEND": "keyring.backends.null.Keyring", "GCM_CREDENTIAL_STORE": "secretservice", "TOKENIZERS_PARALLELISM": "false",
    "CLAUDE_CODE_MAX_OUTPUT_TOKENS": "128000", "GIT_SIGNING_KEY": HASH.upper(), "GIT_AUTHOR_NAME": "Somebody",
    "npm_config_auth_type": "legacy",
    "npm_lifecycle_event": "npm_config_USER_AGENT_check", "SSH_KEY": "/home/u1/.ssh/id_ed25519_Work2024Laptop", "GOFLAGS": "-mod=mod",
    # An application's settings
    "TOKEN_URL": "https://example.com/token", "API_TOKEN_FILE": "/run/secrets/api", "PASSWORD_MIN_LENGTH": "12",
    "AUTH_STRATEGY": "database",
    "COOKIE_SAMESITE": "strict", "AUTH_SERVER": "https://auth.example.com", "DATABASE_DSN": "postgres://localhost:5432/app",
    "REDIS_URL": "redis://cache:6379/0", "ACCESS_TOKEN_EXPIRES_IN": "15minutes", "SERVICE_CREDENTIALS": "config/service-account.json",
    "DB_PASSWORD": "op://work/database/password", "DB_USER": "hunter22", "TABLE_PRIMARY_KEY": "customer_id",
    # CI runners
    "GITHUB_SHA": HASH, "GITHUB_HEAD_REF": "sk-1234-Fix-the-login-page",
    "GITHUB_ENV": "/home/runner/work/_temp/_runner_file_commands/set_env_0a1b2c3d",
    "ACTIONS_ID_TOKEN_REQUEST_URL": "https://example.com/0a1b2c3d/idtoken?api-version=2.0", "CACHE_KEY": f"linux-x64-{HASH}",
    "CI_COMMIT_MESSAGE": "Fix auth: refresh the token before it expires", "CI_RUNNER_SHORT_TOKEN_LENGTH": "8",
    "BUILDKITE_STEP_KEY": "unit-tests",
    "SONAR_PROJECT_KEY": "org_repository", "bamboo_buildResultKey": "PROJ-PLAN-JOB1-42", "GIT_CONFIG_COUNT": "2",
    "GIT_CONFIG_KEY_0": "safe.directory", "GIT_CONFIG_VALUE_0": "*", "GIT_CONFIG_KEY_1": "http.https://example.com/.extraheader",
}

DOTENV = f"""# The application's settings
PORT=8080
export GREETING="hello world"   # stays

API_TOKEN={SECRET}
DB_PASSWORD='pa$$ "word#1'
DATABASE_URL=postgres://app:{PLAIN}@db:5432/app?sslmode=require
REPLICA={PLAIN}
ESCAPED_SECRET="line1\\nline2"
# OLD_API_KEY={OTHER_SECRET}
SIGNING="{PRIVATE_KEY}"
APP_KEY=base64:{base64.b64encode(b"made up, and 32 bytes in length.").decode()}
SESSION_SECRET=${{OTHER_SECRET:-fallback123}}
NEXT_TOKEN=your-token-here
"""
DOTENV_SECRETS = [SECRET, 'pa$$ "word#1', PLAIN, "line1", OTHER_SECRET, PRIVATE_KEY.split("\n")[1], "bWFkZSB1cCwg", "fallback123"]


def parse_environment(text):
    return dict(entry.split("=", 1) for entry in text.split("\0") if entry)


def get_doctor_statuses(home):
    report = json.loads(home.execute("credguard", "doctor", "--json").stdout)
    return {entry["name"].removeprefix(f"{home.project}/"): entry["status"] for entry in report["credentials"]}


@pytest.fixture
def variables(home):
    values = WITHHELD | HARMLESS | {name: value for name, (value, _) in TRIMMED.items()}
    home.env.update(values)
    return values


def test_secret_variables_are_withheld_and_the_others_stay(home, variables):
    assert parse_environment(home.bare("env -0")).items() >= variables.items()
    done = home.run("git --version >/dev/null && git config --get safe.directory >/dev/null && env -0")
    shown = {name: value for name, value in parse_environment(done.stdout).items() if name in variables}
    assert shown == HARMLESS | {name: value for name, (_, value) in TRIMMED.items()}
    named = [word for word in re.findall(r"\w+", done.stderr.replace("value of DEPLOY_TOKEN", "")) if word in variables]
    assert sorted(named) == sorted([*WITHHELD, *TRIMMED])


@pytest.mark.parametrize("sandbox", [
    {}, {"credentials": {"preset": "none"}}, {"credentials": {"allowEnvVars": ["DATABASE_URL", "SSHPASS"]}},
])
def test_doctor_and_explain_agree_with_run(home, variables, sandbox):
    home.settings(sandbox)
    shown = parse_environment(home.output("env -0"))
    changed = {name for name, value in variables.items() if shown.get(name) != value}
    statuses = get_doctor_statuses(home)
    assert {name for name, status in statuses.items() if status != "exposed"} == changed
    assert statuses.keys() | {"UNRELATED_NAME"} == {*WITHHELD, *TRIMMED}
    for name in "SSHPASS", "DATABASE_URL", "MAILER_DSN", "UNRELATED_NAME", "CACHE_KEY":
        assert home.bare(f"credguard explain --env {name}").startswith("deny" if name in changed else "allow")


def test_allow_env_vars_needs_a_trusted_scope_and_lifts_no_deny(home):
    home.env.update(DEPLOY_TOKEN=PLAIN, GH_TOKEN=SECRET, NPM_TOKEN=OTHER_SECRET)
    allowing = {"allowEnvVars": ["DEPLOY_TOKEN", "GH_TOKEN", "NPM_TOKEN"]}
    script = "echo ${DEPLOY_TOKEN-unset} ${GH_TOKEN-unset} ${NPM_TOKEN-unset}"
    home.settings({"credentials": allowing | {"envVars": [{"name": "NPM_TOKEN", "mode": "deny"}]}}, "project")
    done = home.run(script)
    assert done.stdout == "unset unset unset\n"
    assert "cannot set allowEnvVars" in done.stderr
    home.settings({"credentials": allowing})
    assert home.output(script) == f"{PLAIN} {SECRET} unset\n"


@pytest.mark.parametrize("line_ending", ["\n", "\r\n"])
def test_a_dotenv_file_has_sentinels_and_its_other_lines(home, line_ending):
    text = DOTENV.replace("\n", line_ending)
    home.write("project/.env", text)
    shown = base64.b64decode(home.output("base64 .env")).decode()
    assert [secret for secret in DOTENV_SECRETS if secret in text] == DOTENV_SECRETS
    assert [secret for secret in DOTENV_SECRETS if secret in shown] == []
    assert shown.splitlines(True)[:4] == text.splitlines(True)[:4]
    assert shown.endswith(f"NEXT_TOKEN=your-token-here{line_ending}")
    assert base64.b64decode(home.output("base64 .env")).decode() == shown


@pytest.mark.parametrize("loader", [
    "set -a; . ./.env; env -0", """node --env-file=.env -e 'require("child_process").execSync("env -0", {stdio: "inherit"})'""",
])
def test_a_masked_dotenv_file_still_loads(home, loader):
    home.write("project/.env", DOTENV)
    home.env["API_TOKEN"] = SECRET
    loaded = parse_environment(home.output(loader))
    assert (loaded["PORT"], loaded["GREETING"]) == ("8080", "hello world")
    assert re.fullmatch(r"ghp_\w{36}", loaded["API_TOKEN"])
    assert loaded["DATABASE_URL"] == f"postgres://app:{loaded['REPLICA']}@db:5432/app?sslmode=require"
    assert len(base64.b64decode(loaded["APP_KEY"].removeprefix("base64:"), validate=True)) == 32
    assert all(loaded[name] for name in ["DB_PASSWORD", "ESCAPED_SECRET", "SIGNING", "SESSION_SECRET"])


def test_doctor_agrees_with_run_on_which_dotenv_files_are_masked(home):
    masked = [".env", ".env.local", ".env.production", ".env~", "docker.env", ".dev.vars",
              "apps/web/.env.local", "packages/@a/b/config/.env", "a/b/c/.env"]
    exposed = ["committed.env", "a/b/c/d/.env"]
    for index, name in enumerate(masked + exposed):
        home.write(f"project/{name}", f"PORT={index}\nDB_PASSWORD={PLAIN}\n")
    home.bare(f"git init -q; git add committed.env; {COMMIT}; ln -s ../../.env apps/web/.env")
    assert sorted(home.output(f"grep -l {PLAIN} {' '.join(masked + exposed)} apps/web/.env").split()) == sorted(exposed)
    assert get_doctor_statuses(home) == dict.fromkeys(masked, "masked") | dict.fromkeys(exposed, "exposed")


@pytest.mark.parametrize("name, text", [
    (".env", "PORT=80\nAPI_TOKEN=\nSECRET=${OTHER}\n"), (".env", "if true; then PORT=80; fi\n"), (".env.example", "API_TOKEN=replace-me\n"),
    (".env.d.ts", "declare const env: {API_TOKEN: string}\n"),
])
def test_a_dotenv_file_without_secrets_gets_no_copy(home, name, text):
    path = home.write(f"project/{name}", text)
    home.output(f"echo DEBUG=1 >>{name}")
    assert path.read_text() == text + "DEBUG=1\n"


def test_a_dotenv_file_that_cannot_be_parsed_is_denied_if_it_holds_a_secret(home):
    home.write("project/.env", f'GREETING="hello\nAPI_TOKEN={PLAIN}\n')
    assert ".env:3: invalid dotenv" in home.refuses("cat .env", "Permission denied").stderr


@pytest.mark.parametrize("init_options, index_version", [("", 2), ("--object-format=sha256", 2), ("", 4)])
def test_committed_files_are_found_in_a_large_index(home, init_options, index_version):
    names = [".env", "apps/m/.env", "packages/z/.env", "z.env"]
    for index, name in enumerate([*names, "apps/untracked/.env"]):
        home.write(f"project/{name}", f"DB_PASSWORD={PLAIN}{index}\n")
    home.bare(f"""git init -q {init_options}; git add {' '.join(names)}; object=$(git hash-object -w /dev/null)
        printf "100644 $object\\t%s\\n" {{apps/l,apps/n,b,packages/y}}/{{1..2000}} |
            git update-index --index-version {index_version} --index-info""")
    assert home.output(f"grep -l {PLAIN} {' '.join(names)} apps/untracked/.env").split() == names


def test_a_large_directory_hides_no_usual_dotenv_file(home):
    names = [".env.production", "packages/api/.env"]
    for name in names:
        home.write(f"project/{name}", f"DB_PASSWORD={PLAIN}\n")
    home.bare("touch file-with-a-long-name-{1..3000}; mkdir -p src/{1..300}")
    shown = home.output(f"cat {' '.join(names)}")
    assert shown.count("DB_PASSWORD=") == 2
    assert PLAIN not in shown


def test_a_session_cannot_push_a_dotenv_file_beyond_the_search(home):
    home.write("project/a/b/.env", f"API_TOKEN={SECRET}\n")
    home.output("mkdir {1..400}")
    assert SECRET not in home.output("cat a/b/.env")
    home.bare("rm -r ~/.local/state")
    assert SECRET in home.output("cat a/b/.env")


def test_the_copy_follows_the_host_s_file(home, sessions):
    home.write("project/.env", f"DB_PASSWORD={PLAIN}\n")
    shell = sessions.start()
    first_line = shell.allows("cat .env")
    home.bare(f"echo API_TOKEN={SECRET} >>.env")
    eventually(lambda: "API_TOKEN=ghp_" in shell.allows("cat .env"))
    shown = shell.allows("cat .env")
    assert shown.startswith(first_line)
    assert SECRET not in shown


def test_trusted_settings_show_a_dotenv_file_or_one_of_its_variables(home):
    home.write("project/.env", f"DB_PASSWORD={PLAIN}\nAPI_TOKEN={SECRET}\n")
    script = f"grep -o -e {PLAIN[:12]} -e {SECRET[:12]} .env || true"
    home.settings({"filesystem": {"allowRead": ["./.env"]}}, "project")
    assert home.output(script).split() == []
    home.settings({"credentials": {"allowEnvVars": ["DB_PASSWORD"]}})
    assert home.output(script).split() == [PLAIN[:12]]
    home.settings({"filesystem": {"allowRead": ["./.env"]}})
    assert home.output(script).split() == [PLAIN[:12], SECRET[:12]]


@pytest.mark.parametrize("second_entry", [{"extract": "^NPM=(.*)"}, {}])
def test_each_mask_of_a_file_has_its_own_hosts(home, web, sessions, second_entry):
    home.write("project/.env", f"GH={SECRET}\nNPM={OTHER_SECRET}\nDB_PASSWORD={PLAIN}\nPORT=80\n")
    shell = sessions.start(EXAMPLE | {"credentials": {"files": [
        {"path": "./.env", "mode": "mask", "injectHosts": ["packages.example.com"], **second_entry},
        {"path": "./.env", "mode": "mask", "injectHosts": ["api.github.com"], "extract": "^GH=(.*)"}]}})

    def send_tokens():
        web.requests.clear()
        shell.allows('. ./.env; for host in api.github.com packages.example.com; do '
                     'curl -sS -H "Authorization: Bearer $GH,$NPM" https://$host/; done')
        return [request.headers["Authorization"].removeprefix("Bearer ").split(",") for request in web.requests]

    shown = shell.allows("cat .env")
    assert [secret for secret in (SECRET, OTHER_SECRET, PLAIN) if secret in shown] == []
    github_sentinel, npm_sentinel = (line.split("=")[1] for line in shown.split()[:2])
    assert send_tokens() == [[SECRET, npm_sentinel], [github_sentinel, OTHER_SECRET]]
    home.bare("sed -i s/Made0/Next0/ .env; sed -i s/An0ther/An1ther/ .env")
    expected = [[SECRET.replace("Made0", "Next0"), npm_sentinel], [github_sentinel, OTHER_SECRET.replace("An0", "An1")]]
    eventually(lambda: send_tokens() == expected)
    masks = [entry for entry in home.policy()["files"] if entry["mode"] == "mask"]
    assert [entry["injectHosts"] for entry in masks] == [["packages.example.com"], ["api.github.com"]]


def test_a_dotenv_link_shows_no_file_of_the_hidden_home(home):
    home.write("other/.env", f"NOTE=private\nDB_PASSWORD={PLAIN}\n")
    home.bare("ln -s ../other/.env .env")
    home.refuses("cat .env")
    home.refuses("cat ~/other/.env")


@pytest.mark.parametrize("init_options, packing", [
    ("", "true"), ("", "git repack -adfq"), ("--object-format=sha256", "git -c repack.useDeltaBaseOffset=false repack -adfq"),
])
def test_an_edited_tracked_file_gets_a_copy_only_for_a_new_secret(home, init_options, packing):
    """git stores the shorter version, which the index has, as a delta."""
    settings = "".join(f"SETTING_{index}={index}\n" for index in range(100))
    home.write("project/.env.test", f"{settings}SECRET_KEY=test-secret\n{settings}")
    home.bare(f"git init -q {init_options}; git add -A; {COMMIT}; sed -i '1d;150,$d' .env.test; git add -A; {COMMIT}; {packing}")
    home.bare("echo PORT=80 >>.env.test")
    home.output(f"echo DEBUG=1 >>.env.test; git add -A; {COMMIT}")
    assert home.bare("git show HEAD:.env.test | grep -v SETTING") == "SECRET_KEY=test-secret\nPORT=80\nDEBUG=1\n"
    home.bare(f"echo API_TOKEN={PLAIN} >>.env.test")
    done = home.run("cat .env.test")
    assert "API_TOKEN=" in done.stdout
    assert PLAIN not in done.stdout


@pytest.mark.parametrize("preparation", ["true", "git update-index --index-version 4", "echo '* filter=other text' >.gitattributes"])
def test_the_copy_of_a_tracked_file_is_never_committed(home, preparation):
    path = home.write("project/a [b]/.env", "API_TOKEN=\n")
    home.bare(f"git init -q; git add -A; {COMMIT}; {preparation}")
    path.write_text(f"API_TOKEN={SECRET}\n")
    home.output(f"echo 1 >file; git add -A; {COMMIT}; echo 2 >file; {COMMIT} -a")
    assert home.bare("git show HEAD:file 'HEAD:a [b]/.env'") == "2\nAPI_TOKEN=\n"
    assert home.bare("git status --porcelain") == ' M "a [b]/.env"\n'
    assert path.read_text() == f"API_TOKEN={SECRET}\n"
