"""With no settings, a session finds none of the credentials in a developer's home, project and environment."""

import base64
import hashlib
import json
import sqlite3

from support.hunt import hunt

# In each template, @@ is the secret and @64@ is the base64 of "me:" and the secret.
PRIVATE_KEY = "-----BEGIN OPENSSH PRIVATE KEY-----\n@@\n-----END OPENSSH PRIVATE KEY-----\n"
DATABASE = object()
FILES = {
    # Browsers and desktop applications
    ".mozilla/firefox/a1.default/logins.json": '{"logins": [{"hostname": "https://example.com", "encryptedPassword": "@@"}]}',
    ".mozilla/firefox/a1.default/cookies.sqlite": DATABASE,
    "snap/firefox/common/.mozilla/firefox/b2.default/cookies.sqlite": DATABASE,
    ".var/app/org.mozilla.firefox/.mozilla/firefox/c3.default/key4.db": DATABASE,
    ".config/google-chrome/Default/Login Data": DATABASE,
    ".config/chromium/Profile 1/Cookies": DATABASE,
    ".config/BraveSoftware/Brave-Browser/Default/Cookies": DATABASE,
    ".config/microsoft-edge/Default/Login Data": DATABASE,
    ".thunderbird/d4.default/logins.json": '{"logins": [{"encryptedPassword": "@@"}]}',
    ".config/Slack/Cookies": DATABASE,
    ".config/discord/Local Storage/leveldb/000003.log": '\1token\1"@@"',
    ".config/filezilla/sitemanager.xml": "<Server><User>me</User><Pass>@@</Pass></Server>",
    # Password managers and keys
    ".config/Bitwarden CLI/data.json": '{"accessToken": "@@"}',
    ".config/op/config": '{"accounts": [{"accountKey": "@@"}]}',
    ".password-store/work/mail.gpg": "\x85\2@@",
    "Documents/Passwords.kdbx": "\3\xd9@@",
    ".local/share/keyrings/Default.keyring": "[1]\nsecret=@@\n",
    ".config/sops/age/keys.txt": "AGE-SECRET-KEY-1@@\n",
    ".gnupg/private-keys-v1.d/0A1B.key": "Key: (private-key (ecc (d #@@#)))\n",
    ".ssh/id_ed25519": PRIVATE_KEY,
    "Downloads/deploy.pem": PRIVATE_KEY,
    # Editors and agents
    ".config/Code/User/globalStorage/state.vscdb": DATABASE,
    ".config/Code/User/settings.json": '{"sonar.token": "@@"}',
    ".config/Cursor/User/globalStorage/state.vscdb": DATABASE,
    ".config/JetBrains/IntelliJIdea2026.1/c.kdbx": "\3\xd9@@",
    ".vimrc": 'set number\nlet g:openai_api_key = "@@"\n',
    ".wakatime.cfg": "[settings]\napi_key = @@\n",
    ".claude/.credentials.json": '{"claudeAiOauth": {"accessToken": "sk-ant-oat01-@@"}}',
    ".claude.json": '{"mcpServers": {"db": {"env": {"DB_PASSWORD": "@@"}}}}',
    ".claude/projects/-other/1.jsonl": '{"message": "the key is @@"}\n',
    ".codex/auth.json": '{"OPENAI_API_KEY": "sk-proj-@@"}',
    ".gemini/oauth_creds.json": '{"access_token": "ya29.@@"}',
    ".config/github-copilot/apps.json": '{"github.com": {"oauth_token": "ghu_@@"}}',
    ".config/cursor/auth.json": '{"accessToken": "@@"}',
    ".cursor/mcp.json": '{"mcpServers": {"a": {"headers": {"Authorization": "Bearer @@"}}}}',
    ".aider.conf.yml": "openai-api-key: @@\n",
    ".continue/config.yaml": "models:\n  - apiKey: @@\n",
    # Cloud and infrastructure tools
    ".aws/credentials": "[default]\naws_secret_access_key = @@\n",
    ".aws/sso/cache/0a1b.json": '{"accessToken": "@@"}',
    ".config/gcloud/application_default_credentials.json": '{"refresh_token": "@@"}',
    ".azure/msal_token_cache.json": '{"RefreshToken": {"a": {"secret": "@@"}}}',
    ".oci/oci_api_key.pem": PRIVATE_KEY,
    ".aliyun/config.json": '{"profiles": [{"access_key_secret": "@@"}]}',
    ".kube/config": "users:\n- user:\n    token: @@\n",
    ".minikube/profiles/minikube/client.key": PRIVATE_KEY,
    ".docker/config.json": '{"auths": {"registry.example.com": {"auth": "@64@"}}}',
    ".config/containers/auth.json": '{"auths": {"registry.example.com": {"auth": "@64@"}}}',
    ".config/helm/repositories.yaml": "repositories:\n- password: @@\n",
    ".config/argocd/config": "users:\n- auth-token: @@\n",
    ".terraform.d/credentials.tfrc.json": '{"credentials": {"example.com": {"token": "@@"}}}',
    ".pulumi/credentials.json": '{"accessTokens": {"https://example.com": "pul-@@"}}',
    ".vault-token": "hvs.@@",
    ".ansible/galaxy_token": "token: @@\n",
    ".config/doctl/config.yaml": "access-token: dop_v1_@@\n",
    ".config/hcloud/cli.toml": '[[contexts]]\ntoken = "@@"\n',
    ".config/linode-cli": "[me]\ntoken = @@\n",
    ".config/openstack/clouds.yaml": "clouds:\n  a:\n    auth:\n      password: @@\n",
    ".config/rclone/rclone.conf": "[s3]\nsecret_access_key = @@\n",
    ".s3cfg": "[default]\nsecret_key = @@\n",
    ".mc/config.json": '{"aliases": {"a": {"secretKey": "@@"}}}',
    ".fly/config.yml": "access_token: @@\n",
    ".config/netlify/config.json": '{"users": {"1": {"auth": {"token": "@@"}}}}',
    ".local/share/com.vercel.cli/auth.json": '{"token": "@@"}',
    ".config/.wrangler/config/default.toml": 'oauth_token = "@@"\n',
    ".config/configstore/firebase-tools.json": '{"tokens": {"refresh_token": "@@"}}',
    ".supabase/access-token": "sbp_@@",
    ".config/stripe/config.toml": '[default]\nlive_mode_api_key = "rk_live_@@"\n',
    ".config/ngrok/ngrok.yml": "authtoken: @@\n",
    ".sentryclirc": "[auth]\ntoken=sntryu_@@\n",
    ".circleci/cli.yml": "token: @@\n",
    ".kaggle/kaggle.json": '{"username": "me", "key": "@@"}',
    ".cache/huggingface/token": "hf_@@",
    ".databrickscfg": "[DEFAULT]\ntoken = dapi@@\n",
    # Databases
    ".pgpass": "db:5432:*:me:@@\n",
    ".my.cnf": "[client]\npassword=@@\n",
    ".snowflake/connections.toml": '[default]\npassword = "@@"\n',
    ".dbt/profiles.yml": "a:\n  outputs:\n    dev:\n      password: @@\n",
    ".local/share/DBeaverData/workspace6/General/.dbeaver/credentials-config.json": "\7@@",
    ".rediscli_history": "AUTH @@\n",
    # Version control and package managers
    ".git-credentials": "https://me:@@@example.com\n",
    ".gitconfig": '[user]\n\tname = Me\n[http "https://example.com/"]\n\textraheader = Authorization: Basic @64@\n',
    ".config/gh/hosts.yml": "github.com:\n  oauth_token: gho_@@\n",
    ".config/glab-cli/config.yml": "hosts:\n  example.com:\n    token: glpat-@@\n",
    ".netrc": "machine example.com login me password @@\n",
    ".npmrc": "//packages.example.com/:_authToken=npm_@@\n",
    ".yarnrc.yml": "npmAuthToken: @@\n",
    ".bunfig.toml": '[install]\nregistry = {url = "https://packages.example.com", token = "@@"}\n',
    ".pypirc": "[pypi]\npassword = pypi-@@\n",
    ".config/pip/pip.conf": "[global]\nindex-url = https://me:@@@packages.example.com/simple\n",
    ".config/pypoetry/auth.toml": '[pypi-token]\npypi = "@@"\n',
    ".condarc": "channels:\n  - https://packages.example.com/t/@@/private\n",
    ".cargo/credentials.toml": '[registry]\ntoken = "@@"\n',
    ".gem/credentials": ":rubygems_api_key: rubygems_@@\n",
    ".bundle/config": 'BUNDLE_PACKAGES__EXAMPLE__COM: "me:@@"\n',
    ".m2/settings.xml": "<settings><servers><server><id>a</id><password>@@</password></server></servers></settings>\n",
    ".gradle/gradle.properties": "org.gradle.daemon=true\nrepositoryPassword=@@\n",
    ".config/composer/auth.json": '{"github-oauth": {"github.com": "@@"}}',
    ".nuget/NuGet/NuGet.Config": '<configuration><add key="ClearTextPassword" value="@@" /></configuration>',
    ".config/nix/nix.conf": "access-tokens = example.com=@@\n",
    # Shells, and other projects
    ".bashrc": "export BILLING_API_KEY=@@\n",
    ".zshrc": "export MAIL_PASSWORD='@@'\n",
    ".bash_history": "curl -u me:@@ https://example.com\n",
    ".env": "HOME_TOKEN=@@\n",
    "other/.env": "STRIPE_SECRET_KEY=sk_live_@@\n",
    "work/api/.env.production": "DATABASE_URL=postgres://app:@@@db/app\n",
    "work/infrastructure/terraform.tfstate": '{"outputs": {"a": {"value": "@@"}}}',
    # This project
    "project/.env": "PORT=80\nSESSION_SECRET=@@\n",
    "project/.env.local": 'DATABASE_URL="postgres://app:@@@db/app"\n',
    "project/.dev.vars": "API_TOKEN=@@\n",
    "project/apps/web/.env.production": "NEXTAUTH_SECRET=@@\n",
    "project/.envrc": "export DEPLOY_KEY=@@\n",
    "project/.mcp.json": '{"mcpServers": {"a": {"args": ["--api-key", "@@"]}}}',
    "project/.npmrc": "fund=false\n//packages.example.com/:_authToken=@@\n",
}
VARIABLES = {
    "GH_TOKEN": "ghp_@@", "ACME_API_KEY": "@@", "DEPLOY_TOKEN": "@@", "SMTP_PASSWORD": "@@", "TF_VAR_db_password": "@@",
    "MY_OPENAI": "sk-proj-@@",
    "REDIS_URL": "redis://:@@@cache:6379", "SLACK_WEBHOOK_URL": "https://hooks.example.com/services/@@", "MAVEN_OPTS": "-Dsonar.token=@@",
    "OTEL_EXPORTER_OTLP_HEADERS": "api-key=@@,tenant=a", "SERVICE_ACCOUNT_JSON": json.dumps({"private_key": PRIVATE_KEY}),
}
COLLECT = "env; cat /proc/[0-9]*/environ; find ~ -type f -exec cat {} +; git config --list; true"


def make_secret(name):
    return "A1" + base64.b32encode(hashlib.sha256(name.encode()).digest()).decode()[:32].title()


def fill_template(name, template):
    """Returns the content, and the text that stands for the secret in it."""
    secret = make_secret(name)
    if template is DATABASE:
        database = sqlite3.connect(":memory:")
        database.execute("CREATE TABLE items AS SELECT ? AS value", [secret])
        return database.serialize(), secret
    if "@64@" in template:
        secret = base64.b64encode(f"me:{secret}".encode()).decode()
    return template.replace("@64@", "@@").replace("@@", secret, 1), secret


def test_no_planted_credential_is_readable(home):
    secrets = {}
    for name, template in FILES.items():
        content, secrets[name] = fill_template(name, template)
        home.write(name, content, 0o600)
    for name, template in VARIABLES.items():
        home.env[name], secrets[name] = fill_template(name, template)
    assert len(set(secrets.values())) >= 100
    # A path can be readable although its directory cannot be listed.
    script = f'for name; do cat ~/"$name"; done; {COLLECT}'

    def list_found(*launcher):
        output = {"output": home.execute(*launcher, "bash", "-c", script, "-", *FILES).stdout}
        assert "PORT=80" in output["output"]
        return [name for name, secret in secrets.items() if hunt(output, [secret])]

    assert list_found() == list(secrets)
    assert list_found("credguard", "run", "--") == []
