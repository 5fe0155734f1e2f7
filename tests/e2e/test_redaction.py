"""Config files are shown without their secrets, and with their settings, whatever their format."""

import base64
import json
import urllib.parse

import pytest
from support.home import EXAMPLE, OTHER_SECRET, SECRET

PLAIN = "Made0Up1Value2Of3No4Known5Kind"
COMMIT = "git -c user.name=t -c user.email=t@example.com commit -qm m"
SPELLINGS = {
    "clean": lambda text: text,
    "windows": lambda text: "\ufeff" + text.replace("\n", "\r\n"),
    "no final newline": str.rstrip,
}


def encode_base64(text):
    return base64.b64encode(text.encode()).decode()


def assert_hidden(home, name, secret=PLAIN):
    """Returns what the session sees of the file."""
    assert secret in (home.path / name).read_text()
    shown = home.output(f"cat ~/{name}")
    assert secret not in shown
    return shown


def test_a_ci_checkout_s_header_is_hidden_and_reported(home):
    header = encode_base64(f"x-access-token:{PLAIN}")
    home.bare(f"git init -q; git config user.name Kept; git config http.https://github.com/.extraheader 'AUTHORIZATION: basic {header}'")
    assert_hidden(home, "project/.git/config", header)
    assert home.output("git config user.name; git config --get-regexp extraheader || true") == "Kept\n"
    report = json.loads(home.bare("credguard doctor --json"))
    assert [(entry["name"], entry["status"]) for entry in report["credentials"]] == [(str(home.project / ".git/config"), "denied")]


def test_git_includes_and_submodule_configs_are_followed(home):
    home.write(".gitconfig", '[includeIf "gitdir:~/"]\n\tpath = "git files/work"\n')
    home.write("git files/work", "[include]\npath = ../deep\n")
    home.write("deep", f'[url "https://me:{PLAIN}@example.com/"]\n\tinsteadOf = https://example.com/\n')
    home.bare("git init -q; mkdir .git/modules; git init -q --bare .git/modules/sub")
    home.bare(f"git config -f .git/modules/sub/config remote.origin.url https://{SECRET}@example.com/sub")
    assert '"https://me@example.com/"' in assert_hidden(home, "deep")
    assert "https://example.com/sub" in assert_hidden(home, "project/.git/modules/sub/config", SECRET)


@pytest.mark.parametrize("line", [
    ". ~/.shell/tokens", 'source "$HOME/.shell/tokens"', '[ -f ~/.shell/tokens ] && \\. ~/.shell/tokens',
    'DIR="${UNSET:-$HOME/.shell}"\nif true; then source "${DIR}/tokens"; fi', 'for file in ~/.shell/*; do . "$file"; done',
])
def test_sourced_files_are_followed(home, line):
    home.write(".bashrc", line + "\n")
    home.write(".shell/tokens", "source ~/.more\nexport EDITOR=vi\n")
    home.write(".more", f"export DEPLOY_TOKEN='{PLAIN}'\nexport PAGER=less\n")
    assert_hidden(home, ".more")
    assert home.output(". ~/.bashrc; echo $EDITOR $PAGER") == "vi less\n"


def test_a_sourced_file_cannot_be_written(home):
    home.write(".bashrc", ". ~/project/setup.sh\n")
    home.write("project/setup.sh", "true\n")
    home.refuses("echo planted >>setup.sh")


@pytest.mark.parametrize("spelling", SPELLINGS)
@pytest.mark.parametrize("name, text, expected", [
    (".npmrc", "registry=https://me:@@@packages.example.com/\nfund=false\n", "registry=https://me@packages.example.com/"),
    (".npmrc", "; //packages.example.com/:_authToken=@@\n@a:registry=https://packages.example.com/\n", "@a:registry=https"),
    (".yarnrc", '"//packages.example.com/:_authToken" "@@"\nregistry "https://packages.example.com"\n', 'registry "https'),
    (".yarnrc.yml", "npmAuthToken: >-\n  @@\nnodeLinker: pnp\n", "nodeLinker: pnp"),
    (".yarnrc.yml", "npmScopes: {é: {npmAuthIdent: 'me:@@', npmRegistryServer: 'https://a.example'}}\n", "https://a.example"),
    (".aws/config", "[profile a]\naws_secret_access_key =\n  @@\ns3 =\n  addressing_style = path\n", "addressing_style"),
    (".claude.json", '{"mcpServers": {"a": {"env": {"MYSQL_PWD": "@@", "MYSQL_HOST": "db"}}}}\n', '"MYSQL_HOST": "db"'),
    (".claude.json", '{"mcpServers": {"a": {"args": ["--api-key", "@@", "--port", "808080"]}}}\n', '"--port", "808080"'),
    (".claude.json", '{"mcpServers": {"a": {"url": "https://a.example/mcp?v=2&api_key=@@"}}}\n', "https://a.example/mcp?v=2"),
    (".codex/config.toml", "[mcp_servers.a]\nargs = ['--token=@@']\nenv = { A_SECRET = \"\"\"\n@@\"\"\", B = 'kept' }\n", "B = 'kept'"),
    (".gemini/settings.json", '{ // API_TOKEN=@@\n"headers": {"Authorization": "Bearer @@",}, "theme": "dark"}\n', '"theme": "dark"'),
    ("project/.mcp.json", '{"mcpServers": {"a": {"args": ["-e", "DB_PASSWORD=@@", "--header", "X-Api-Key: @@"]}}}\n', '"--header"'),
    ("project/.envrc", "export API_TOKEN=@@ PORT=8080\n", "PORT=8080"),
    (".zshrc", "# don't\nalias deploy='curl -H \"Authorization: Bearer @@\" example.com'\ncat <<EOF\nit's\nEOF\nA_KEY=@@\n", "example.com"),
    (".config/fish/config.fish", "set -gx API_TOKEN @@\nset -gx EDITOR vi\n", "EDITOR vi"),
])
def test_a_secret_is_removed_and_the_settings_stay(home, name, text, expected, spelling):
    home.write(name, SPELLINGS[spelling](text.replace("@@", PLAIN)))
    assert expected in assert_hidden(home, name)


def test_npm_keeps_its_registry(home):
    home.write(".npmrc", f"registry=https://me:{PLAIN}@packages.example.com/\n")
    assert "packages.example.com" in home.output("grep registry ~/.npmrc; npm config get registry || true")


def test_a_script_without_secrets_is_unchanged(home):
    text = ('local token=--help pass=second\nexport API_TOKEN="$(pass show api)" TOKEN_FILE=~/token\n'
            'case $1 in a) echo "it\'s ${x:-"y"}";; esac\nexport URL=https://example.com:8443/a@b\n')
    home.write(".bashrc", text)
    assert home.output("cat ~/.bashrc") == text


@pytest.mark.parametrize("name, text, cause", [
    (".yarnrc.yml", "a: [\nnpmAuthToken: @@\n", "invalid YAML"),
    ("project/.mcp.json", '{\n"token": "@@\n}', ".mcp.json:2: invalid JSON"),
])
def test_a_file_that_cannot_be_parsed_is_denied(home, name, text, cause):
    home.write(name, text.replace("@@", PLAIN))
    done = home.refuses(f"cat ~/{name}", "Permission denied")
    assert cause in done.stderr
    assert PLAIN not in done.stderr


@pytest.mark.parametrize("name", [
    ".claude/backups/.claude.json.backup.1", ".claude.json.backup", ".claude.json.tmp.42.a", ".npmrc~", ".netrc.bak", ".bashrc.swp",
])
def test_backups_are_denied(home, open_home, name):
    home.write(".bashrc", "")
    home.write(name, PLAIN)
    home.refuses(f"cat ~/{name}", "Permission denied")


def test_a_committed_file_is_shown_as_git_has_it(home):
    home.write("project/.envrc", f"export DB_PASSWORD={PLAIN}\n")
    home.bare(f"git init -q; git add -A; {COMMIT}")
    assert home.output("git status --porcelain") == ""


@pytest.mark.parametrize("prefix", ["", "a", "me:"])
def test_encoded_copies_become_encoded_sentinels(home, prefix):
    secret = home.env["GH_TOKEN"] = "Made/Up+Secret=0123456789"
    home.settings(EXAMPLE)
    home.env["IN_VARIABLE"] = encode_base64(prefix + secret)
    home.write(".bashrc", f"in_base64={encode_base64(prefix + secret)}\nin_percent=a"
                          f"{urllib.parse.quote(secret, safe='').replace('%2F', '%2f')}\n")
    sentinel, *copies = home.output(". ~/.bashrc; echo $GH_TOKEN $IN_VARIABLE $in_base64 $in_percent").split()
    assert copies == [encode_base64(prefix + sentinel), encode_base64(prefix + sentinel), "a" + sentinel]


@pytest.mark.parametrize("name, text, header", [
    ("app.env", f'PORT=8080\nAPI_TOKEN="{SECRET}" # note\n', "Bearer $(. ~/app.env; echo $API_TOKEN)"),
    ("auth.toml", f'port = 8080\n[a]\ntoken = "{SECRET}"\n', "Bearer $(grep -o 'ghp_[[:alnum:]]*' ~/auth.toml)"),
    ("auth.yml", f"port: 8080\ntoken: >-\n  {SECRET}\n", "Bearer $(grep -o 'ghp_[[:alnum:]]*' ~/auth.yml)"),
    ("token.json", SECRET + "\n", "Bearer $(cat ~/token.json)"),
    (".docker/config.json", json.dumps({"port": 8080, "auths": {"a": {"auth": encode_base64(f"me:{SECRET}")}}}),
     "Basic $(jq -r .auths.a.auth ~/.docker/config.json)"),
    (".npmrc", f"port=8080\n//a/:_auth={encode_base64(f'me:{SECRET}')}\n", "Basic $(sed -n 's/.*_auth=//p' ~/.npmrc)"),
])
def test_a_mask_of_a_known_format_needs_no_extract(home, web, name, text, header):
    home.write(name, text)
    home.settings(EXAMPLE | {"credentials": {"files": [{"path": f"~/{name}", "mode": "mask"}]}})
    output = home.output(f'cat ~/{name}; curl -sS -H "Authorization: {header}" https://api.github.com/user')
    assert "octo" in output
    assert output.count("8080") == text.count("8080")
    assert SECRET not in output and encode_base64(f"me:{SECRET}") not in output


def test_netrc_and_git_credentials_authenticate(home, web):
    password = "Made/Up+Pass=word01"
    home.write(".netrc", f"# work\nmachine api.github.com\n  login me\n  password {OTHER_SECRET}\n")
    home.write(".git-credentials", f"https://me:{urllib.parse.quote(password, safe='')}@api.github.com\n")
    masks = [{"path": path, "mode": "mask"} for path in ["~/.netrc", "~/.git-credentials"]]
    home.settings(EXAMPLE | {"credentials": {"files": masks}})
    home.output("curl -sSn https://api.github.com/; curl -sS $(cat ~/.git-credentials)/")
    expected = [f"Basic {encode_base64('me:' + secret)}" for secret in (OTHER_SECRET, password)]
    assert [request.headers["Authorization"] for request in web.requests] == expected


def test_init_opens_no_host_and_names_the_profiles(home):
    home.env.update(AWS_ACCESS_KEY_ID="AKIAMADEUP0123456789", AWS_SECRET_ACCESS_KEY=PLAIN, GH_TOKEN=SECRET)
    done = home.execute("credguard", "init", "--write")
    assert "--profile github --profile aws" in done.stderr
    assert home.policy()["network"] == []
