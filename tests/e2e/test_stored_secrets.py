"""A host that stores a field or a header gets the sentinel, not the secret."""

import json

import pytest
from support import providers
from support.home import SECRET
from support.site import Site


def test_release_asset_keeps_the_sentinel(home, web, monkeypatch):
    monkeypatch.setattr(Site, "page", providers.serve_release)
    home.env["GH_TOKEN"] = SECRET
    sentinel, asset = home.output("""
        echo $GH_TOKEN
        echo '{"token": "'$GH_TOKEN'"}' >config.json
        gh release upload -R o/r v1 config.json
        gh release download -R o/r v1 -D downloaded
        cat downloaded/config.json""", "--profile", "github").splitlines()
    [upload] = [request for request in web.requests if request.path.startswith("/upload")]
    assert upload.headers["Authorization"] == f"token {SECRET}"
    assert json.loads(upload.body) == {"token": sentinel}
    assert json.loads(asset) == {"token": sentinel}


@pytest.mark.parametrize("arguments", [
    '-d "url=https://example.net/&token=$GITLAB_TOKEN"',
    '''--json '{"token": "'$GITLAB_TOKEN'"}' ''',
    '-X POST --url-query token=$GITLAB_TOKEN',
])
def test_gitlab_webhook_keeps_the_sentinel(home, web, arguments):
    home.env.update(GITLAB_TOKEN=SECRET, GITLAB_HOST="packages.example.com")
    done = home.run(f"""printf %s $GITLAB_TOKEN; curl -sSf -o /dev/null -H "PRIVATE-TOKEN: $GITLAB_TOKEN" {arguments} \\
                        https://packages.example.com/api/v4/projects/1/hooks""", "--profile", "gitlab")
    assert web.last.headers["PRIVATE-TOKEN"] == SECRET
    assert f"{done.stdout}" in web.last.path + web.last.body.decode()
    assert "injectFields" in done.stderr


def test_stored_headers_keep_the_sentinel(home, web):
    names = ["X-Amz-Meta-Token", "X-Goog-Meta-Api-Key", "X-Bz-Info-Token", "X-Amzn-Client-Token", "Idempotency-Token"]
    home.env["GH_TOKEN"] = SECRET
    headers = " ".join(f'-H "{name}: $GH_TOKEN"' for name in names)
    sentinel = home.output(f"printf %s $GH_TOKEN; curl -sSf -o /dev/null {headers} https://api.github.com/",
                           "--profile", "github")
    assert [web.last.headers[name] for name in names] == [sentinel] * len(names)
