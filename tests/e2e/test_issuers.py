"""A request that would give the session a new credential is refused."""

import json
import pathlib
import re
import shlex

import pytest
from support import aws, internet, providers
from support.home import SECRET
from support.providers import ISSUED_SECRET
from support.site import Site

TABLE = pathlib.Path(__file__).parents[2] / "policy/issuers.json"
RUNNER_TOKEN = "/repos/o/r/actions/runners/registration-token"
ROTATE = "/api/v4/personal_access_tokens/self/rotate"
MUTATION = "mutation { alias: runnerCreate(input: {}) { runner { ephemeralAuthenticationToken } } }"

# Each row is curl's arguments, ending in a path, and the issuer that refuses it.
ENDPOINTS = [
    (f"-X POST {RUNNER_TOKEN}", "github-runner"),
    ("-X POST /api/v3/orgs/o/actions/runners/generate-jitconfig", "github-runner"),
    ("-X POST /repositories/1/actions/runners/remove-token", "github-runner"),
    ("-X POST /app/installations/1/access_tokens", "github-app"),
    ("-X PATCH /applications/id/token", "github-token"),
    ("-d key=x /user/keys", "github-key"),
    ("/copilot_internal/v2/token", "github-copilot"),
    ("-d code=x /login/oauth/access_token", "oauth"),
    (f"-X POST {ROTATE}", "gitlab-token"),
    ("-d name=x /gitlab/api/v4/projects/group%2Fproject/access_tokens", "gitlab-token"),
    ("-X POST /api/v4/groups/1/service_accounts/2/personal_access_tokens/3/rotate", "gitlab-token"),
    ("-X POST /api/v4/user/runners", "gitlab-runner"),
    ("/jwt/auth?service=container_registry", "container-registry"),
    ("/token?scope=repository:o/r:pull", "container-registry"),
    ("-X POST /artifactory/api/npm/npm-local/-/npm/v1/tokens", "npm-token"),
    ("-X PUT /-/user/org.couchdb.user:me", "npm-token"),
    ("-X POST /-/npm/v1/oidc/token/exchange/package/@scope%2fname", "npm-oidc"),
    ("-X POST /_/oidc/mint-token", "pypi-oidc"),
    ("-X POST /api/oauth/claude_cli/create_api_key", "anthropic-key"),
    ("-X POST /v1/oauth/token", "oauth"),
    ("-X POST /v1/organization/projects/p/service_accounts", "openai-key"),
    ("-X POST /v1/realtime/client_secrets", "openai-client-secret"),
    ("-X POST /v1alpha/auth_tokens", "google-token"),
    ("-X POST /v1/projects/-/serviceAccounts/a@b.example:generateAccessToken", "google-token"),
]
SPELLINGS = [(arguments, "gitlab-token") for arguments in [
    f"-X POST {ROTATE.upper()}",
    f"-X POST {ROTATE}/",
    f"-X POST {ROTATE}.json?a=b",
    f"-X POST {ROTATE};a=b",
    f"-X POST {ROTATE}%00x",
    "-X POST /api/v4/personal_access_tokens/self/%72otate",
    "-X POST /api/v4/personal_access_tokens/self/%2572otate",
    "-X POST /api/v4/personal_access_tokens%2Fself%2frotate",
    "-X POST //api///v4/./personal_access_tokens/self/x/../rotate",
    "-X POST /api/v4/personal_access_tokens/self/x/%2e%2E/rotate",
    "-X POST /api/v4/personal_access_tokens/self/x//../rotate",
    "-X POST /api/v4/personal_access_tokens/self//../rotate",
    "-X POST /api/v4/personal_access_tokens/self/x/..;/rotate",
    "-X POST /api/v4/personal_access_tokens%5Cself%5Crotate",
    "-X POST /api/v4/projects/group%252Fproject%2Faccess_tokens",
    f"-H 'X-HTTP-Method-Override: POST' {ROTATE}",
    f"-X DELETE {ROTATE}?_method=post",
]] + [("-d _method=PUT /-/user/org.couchdb.user:me", "npm-token")]
MUTATIONS = [(f"{arguments} /api/graphql", "gitlab-runner") for arguments in [
    f"--json '{json.dumps({'query': MUTATION})}'",
    f"--json '{json.dumps([{'query': '{ a }'}, {'query': MUTATION}])}'",
    f"""--json '{{"query": "{{ a }}", "query": "{MUTATION}"}}'""",
    "--json '" + json.dumps({"query": MUTATION}).replace("runnerCreate", r"\u0072unnerCreate") + "'",
    f"--json '{json.dumps({'query': '#' + chr(0) + chr(10) + MUTATION})}'",
    f"-d '{json.dumps({'query': MUTATION})}'",
    f"--data-urlencode 'query={MUTATION}'",
    f"--form-string 'operations={json.dumps({'query': MUTATION})}'",
    f"-H 'Content-Type: application/graphql' -d '{MUTATION}'",
    f"-H 'Transfer-Encoding: chunked' --json '{json.dumps({'padding': 'x' * 70000, 'query': MUTATION})}'",
    f"--url-query 'query={MUTATION}'",
]] + [
    ("--json '{}' -H 'Content-Encoding: gzip' /api/graphql", "github-recovery-codes"),
    ("""--json '{"query": "mutation { personalAccessTokenRotate }"}' /gitlab/api/graphql.json""", "gitlab-token"),
]
ORDINARY_REQUESTS = [
    "/repos/o/r/actions/runners",
    "/user/keys",
    "-X DELETE /applications/id/token",
    "/repos/o/r/contents/jwt/auth.go",
    "-X PUT /repos/o/r/contents/oauth/token.md",
    "--json '{}' /o/r.git/info/lfs/objects/batch",
    "-d x /o/r.git/git-receive-pack",
    "/api/v4/personal_access_tokens/self",
    "-d content=x /api/v4/projects/1/repository/files/api%2Fv4%2Frunners.rb",
    "-X POST /api/v4/projects/1/trigger/pipeline",
    "-X PUT /@scope%2fname",
    "/-/npm/v1/tokens",
    "/-/user/org.couchdb.user:me",
    "--json '{}' /v1/messages/count_tokens",
    f"--json '{json.dumps({'query': 'mutation { createIssue }', 'variables': {'body': MUTATION}})}' /api/graphql",
]
PROTOCOLS = {"HTTP/1.1": ("--http1.1", 443), "HTTP/2": ("--http2", internet.HTTP2_PORT)}


def write_settings(home, scope="user", **credentials):
    home.env["GH_TOKEN"] = SECRET
    home.settings({"network": {"tlsTerminate": {}, "allowedDomains": ["api.github.com"]},
                   "credentials": {"envVars": [{"name": "GH_TOKEN", "mode": "mask"}], **credentials}}, scope)


def send_requests(home, rows, protocol="HTTP/1.1"):
    """Sends each row of curl arguments in one session, and returns a "BODY STATUS" line for each."""
    option, port = PROTOCOLS[protocol]
    requests = []
    for row in rows:
        arguments, _, path = row.rpartition(" ")
        url = shlex.quote(f"https://api.github.com:{port}{path}")
        requests.append(f"""-sS --path-as-is {option} -w ' %{{http_code}}|' -H "Authorization: Bearer $GH_TOKEN" """
                        f"{arguments} {url}")
    output = home.output("curl " + " --next ".join(requests))
    return output.replace("\n", "").split("|")[:-1]


@pytest.mark.parametrize("protocol", PROTOCOLS)
@pytest.mark.parametrize("rows", [ENDPOINTS, SPELLINGS, MUTATIONS], ids=["endpoints", "spellings", "mutations"])
def test_issuing_request_is_refused_unless_allowed(home, web, rows, protocol):
    web.start_http2()
    write_settings(home)
    responses = send_requests(home, [arguments for arguments, _ in rows], protocol)
    expected = 'add "{}" to credentials.allowIssuers in your user settings 403'
    assert [(row[0][-90:], response) for row, response in zip(rows, responses, strict=True)
            if not response.endswith(expected.format(row[1]))] == []
    assert web.requests == []

    write_settings(home, allowIssuers=["*"])
    rows = [arguments for arguments, _ in rows if protocol == "HTTP/1.1" or "%00" not in arguments]
    send_requests(home, rows, protocol)
    assert [request.headers["Authorization"] for request in web.requests] == [f"Bearer {SECRET}"] * len(rows)


def expand_route(route, definitions):
    """Yields each route that a pattern's braces and definitions stand for."""
    if name := re.search(r"\$\{(\w+)\}", route):
        yield from expand_route(route.replace(name[0], definitions[name[1]]), definitions)
    elif group := re.search(r"\{([^{}]*)\}", route):
        for alternative in group[1].split(","):
            yield from expand_route(route[:group.start()] + alternative + route[group.end():], definitions)
    else:
        yield route


def test_every_route_outside_aws_is_refused(home, web):
    table = json.loads(TABLE.read_text())
    definitions = table["definitions"] | {"prefix": ""}
    rows = ["-X " + re.sub(r"\*+", "x", route.replace(" **", " /x"))
            for entry in table["issuers"] if not entry.keys() & {"awsSigningName", "mutations"}
            for pattern in entry["routes"] for route in sorted(set(expand_route(pattern, definitions)))]
    write_settings(home)
    responses = send_requests(home, rows)
    assert [row for row, response in zip(rows, responses, strict=True) if not response.endswith("403")] == []
    assert web.requests == []


def test_ordinary_request_passes(home, web):
    write_settings(home)
    assert send_requests(home, ORDINARY_REQUESTS) == ["hello 200" if "/user/keys" != row else '{"login": "octo"} 200'
                                                      for row in ORDINARY_REQUESTS]


def test_graphql_body_over_the_limit_is_refused(home, web):
    write_settings(home)
    home.bare("truncate -s 65M large")
    [response] = send_requests(home, ["-X POST -T large /graphql"])
    assert response.endswith("(credentials.allowIssuers) 413")
    assert web.requests == []


def test_allow_issuers_lifts_only_the_named_issuer(home, web):
    write_settings(home, allowIssuers=["github-runner"])
    responses = send_requests(home, [f"-X POST {RUNNER_TOKEN}", f"-X POST {ROTATE}"])
    assert [response[-3:] for response in responses] == ["200", "403"]


@pytest.mark.parametrize("scope", ["project", "local"])
def test_repository_cannot_allow_issuers(home, web, scope):
    write_settings(home)
    home.settings({"credentials": {"allowIssuers": ["*"]}}, scope)
    assert send_requests(home, [f"-X POST {RUNNER_TOKEN}"])[0].endswith("403")


def test_managed_list_overrides_the_user_list(home, web):
    write_settings(home, allowIssuers=["*"])
    home.settings({"credentials": {"allowIssuers": []}}, "managed")
    assert send_requests(home, [f"-X POST {RUNNER_TOKEN}"])[0].endswith("403")


def test_allow_issuers_applies_to_a_running_session(home, web, sessions):
    write_settings(home)
    shell = sessions.start()
    script = f"curl -sSf -X POST https://api.github.com{RUNNER_TOKEN}"
    shell.refuses(script, "403")
    write_settings(home, allowIssuers=["github-runner"])
    shell.soon_allows(script)


def test_unknown_issuer_name_is_an_error(home):
    write_settings(home, allowIssuers=["github-runer"])
    assert 'unknown issuer "github-runer"' in home.run("true").stderr


def test_table_entries_are_complete_and_documented():
    documentation = (TABLE.parents[1] / "docs/issuers.md").read_text()
    for entry in json.loads(TABLE.read_text())["issuers"]:
        assert entry["kind"] in ("lasting", "short-lived")
        assert entry.keys() & {"routes", "actions"}
        assert f"`{entry['name']}`" in documentation


@pytest.mark.parametrize("profile, command, issuer", [
    ("github", f"gh api -X POST {RUNNER_TOKEN}", "github-runner"),
    ("npm", "npm token create --name made-up --password made-up --json", "npm-token"),
])
def test_tool_gets_no_token(home, web, monkeypatch, profile, command, issuer):
    monkeypatch.setattr(Site, "page", providers.reply_with_token)
    home.env["GH_TOKEN"] = SECRET
    home.write(".npmrc", f"registry=https://packages.example.com/\n//packages.example.com/:_authToken={SECRET}\n")
    done = home.run(command, "--profile", profile)
    assert ISSUED_SECRET not in done.stdout
    assert f'add "{issuer}" to credentials.allowIssuers' in done.stderr
    home.env["npm_config_cafile"] = str(web.authority)
    assert ISSUED_SECRET in home.bare(command)


@pytest.mark.parametrize("command, issuer", [
    ("sts get-session-token", "aws-sts"),
    ("iam create-access-key", "aws-iam"),
    ("ecr get-login-password", "aws-ecr"),
    ("codeartifact get-authorization-token --domain made-up", "aws-codeartifact"),
    ("sso get-role-credentials --role-name r --account-id 1 --access-token made-up", "aws-sso"),
])
def test_aws_cli_gets_no_credential(home, web, command, issuer):
    providers.set_up_aws(home, web)
    done = home.run(f"/usr/bin/aws {command}", "--profile", "aws")
    assert web.requests == []
    assert f'add "{issuer}" to credentials.allowIssuers' in done.stderr
    home.settings({"credentials": {"allowIssuers": [issuer]}})
    assert ISSUED_SECRET in home.output(f"/usr/bin/aws {command}", "--profile", "aws")


def test_aws_cli_gets_its_identity(home, web):
    providers.set_up_aws(home, web)
    assert json.loads(home.output("/usr/bin/aws sts get-caller-identity", "--profile", "aws"))["Account"] == "0"


def send_signed(home, service, host, rows):
    """Sends each (curl arguments, path) row with an AWS signature, and returns the HTTP status codes."""
    return home.output("\n".join(
        f"curl -sS -o /dev/null -w '%{{http_code}} ' -u $AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY "
        f"--aws-sigv4 aws:amz:us-east-1:{service} {arguments} 'https://{host}{path}'" for arguments, path in rows),
        "--profile", "aws").split()


def test_aws_action_is_found_wherever_it_is_carried(home, web):
    providers.set_up_aws(home, web)
    rows = [
        ("", "/?Action=GetSessionToken"),
        ("-d Version=1", "/?%41ction=Get%53essionToken"),
        ("-d 'Action=GetCallerIdentity&Action=AssumeRole'", "/"),
        ("-d 'Version=1;Action=AssumeRole'", "/"),
        ("-d Action=GetSessionToken -H 'X-Amz-Content-Sha256: UNSIGNED-PAYLOAD'", "/"),
        ("-d Action=GetSessionToken -H 'Transfer-Encoding: chunked'", "/?Action=GetCallerIdentity"),
        ("-F Action=GetSessionToken", "/"),
        ("-d {} -H 'X-Amz-Target: AWSSecurityTokenServiceV20110615.GetSessionToken'", "/"),
        ("""--json '{"Operation": "com.amazonaws.sts#GetSessionToken"}'""", "/"),
        ("-d x", "/service/Sts/operation/GetSessionToken"),
        ("-d x -H 'Content-Encoding: gzip'", "/"),
    ]
    assert send_signed(home, "sts", providers.STS, rows) == ["403"] * len(rows)
    assert web.requests == []


def test_aws_request_that_only_mentions_an_action_passes(home, web):
    providers.set_up_aws(home, web)
    policy = json.dumps({"Statement": [{"Action": "iam:CreateAccessKey"}]})
    rows = [(f"-d Action=PutRolePolicy --data-urlencode 'PolicyDocument={policy}'", "/")]
    assert send_signed(home, "iam", "iam.amazonaws.com", rows) == ["200"]
    rows = [("-X PUT -d Action=GetSessionToken", "/-/user/org.couchdb.user"), ("", "/jwt/auth.js")]
    assert send_signed(home, "s3", providers.BUCKET, rows) == ["200", "200"]
    assert not web.saw(aws.KEY)
