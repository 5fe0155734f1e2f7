"""Requests that the session signs with sentinels are signed again."""

import pathlib
import re
import urllib.parse

import pytest
from support import aws
from support.site import BIG

ENDPOINT = f"https://api.github.com:{aws.PORT}"
CLI = f"/usr/bin/aws --endpoint-url {ENDPOINT} --output text"
WHO = f"{CLI} sts get-caller-identity --query '[Account, UserId]'"
CURL = 'curl -sS -w %{http_code} -u $AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY --aws-sigv4 aws:amz:here:s3'
NETWORK = {"tlsTerminate": {}, "allowedDomains": ["api.github.com"]}
SUITE = pathlib.Path(__file__).parents[3] / "shared/data/sigv4"


def masking(*names, **others):
    return {"network": NETWORK, "credentials": {"envVars": [{"name": name, "mode": "mask"} for name in names], **others}}


@pytest.fixture(autouse=True)
def keys(home, web):
    home.env.update(AWS_ACCESS_KEY_ID=aws.ID, AWS_SECRET_ACCESS_KEY=aws.KEY, AWS_SESSION_TOKEN=aws.TOKEN, AWS_REGION="here",
                    AWS_EC2_METADATA_DISABLED="true", AWS_MAX_ATTEMPTS="1", AWS_PAGER="")
    home.settings(masking("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"))
    yield
    assert not web.saw(aws.KEY)


def test_the_cli_authenticates_and_never_sees_its_keys(home):
    sentinel, account, user = home.output(f"echo $AWS_ACCESS_KEY_ID; {WHO}").split()
    assert account == "0" and user == sentinel != aws.ID


def test_the_cli_puts_and_gets_an_object_with_an_awkward_name(home):
    home.write("project/file", BIG[:3000000])
    name = "'s3://bucket/a b//../ü+%.bin'"
    home.output(f"{CLI} s3 cp --quiet file {name}; {CLI} s3 cp --quiet {name} back; cmp file back")
    assert BIG[:3000000] in aws.objects.values()


def test_a_path_that_is_escaped_twice_is_signed_so(home, web):
    home.output(f"{CLI} lambda get-function --function-name arn:aws:lambda:here:1:function:f --qualifier 'a b'")
    assert "arn%3Aaws" in web.last.path


def test_a_body_with_a_trailing_checksum_streams(home, web):
    home.write("project/file", BIG * 4)
    home.output(f"{CLI} s3api put-object --bucket bucket --key large --body file --checksum-algorithm CRC32")
    assert web.last.headers["X-Amz-Content-Sha256"] == "STREAMING-UNSIGNED-PAYLOAD-TRAILER"
    assert web.last.headers["Expect"] == "100-continue" and len(web.last.body) > 4 * len(BIG)


def test_a_stored_document_keeps_its_sentinel(home, web):
    home.output(f"""echo '{{"token": "'$AWS_SESSION_TOKEN'"}}' >file.json; {CLI} s3 cp --quiet file.json s3://bucket/""")
    assert web.last.body == (home.project / "file.json").read_bytes()


def test_other_variables_pair_by_aws_pairs(home):
    home.env.update(MY_ID=aws.OTHER_ID, MY_KEY=aws.OTHER_KEY)
    home.settings(masking("MY_ID", "MY_KEY", awsPairs=[{"accessKeyIdVar": "MY_ID", "secretAccessKeyVar": "MY_KEY"}]))
    assert home.output(f"AWS_ACCESS_KEY_ID=$MY_ID AWS_SECRET_ACCESS_KEY=$MY_KEY {WHO}").startswith("1")


def test_the_profiles_of_a_masked_file_pair_by_themselves(home):
    text = (f"[default]\r\naws_secret_access_key={aws.KEY}\r\naws_access_key_id = {aws.ID}\r\naws_session_token = {aws.TOKEN}\r\n"
            f"region = here\r\n[work]\r\n# aws_secret_access_key = an0ld/Key\r\naws_access_key_id={aws.OTHER_ID}\r\nAWS_SECRET_ACCESS_KEY = {aws.OTHER_KEY}\r\n")
    home.write(".aws/credentials", text)
    home.settings(masking(files=[{"path": "~/.aws/credentials", "mode": "mask"}]))
    output = home.output(f"{WHO}; {WHO} --profile work; cat ~/.aws/credentials")
    assert re.match(r"0\t.*\n1\t", output) and "region = here" in output
    assert not any(secret in output for secret in [aws.ID, aws.KEY, aws.TOKEN, aws.OTHER_KEY, "an0ld"])


def test_the_secret_key_is_never_sent(home, web):
    assert "a signing key is never sent" in home.run(f'curl -H "Authorization: Bearer $AWS_SECRET_ACCESS_KEY" {ENDPOINT}').stderr
    assert web.requests


@pytest.mark.parametrize("source", ["variable", "pair", "file"])
def test_session_token_goes_only_into_a_signed_request(home, web, source):
    setup = ""
    if source == "pair":
        home.env["MY_TOKEN"] = home.env.pop("AWS_SESSION_TOKEN")
        pair = {"accessKeyIdVar": "AWS_ACCESS_KEY_ID", "secretAccessKeyVar": "AWS_SECRET_ACCESS_KEY", "sessionTokenVar": "MY_TOKEN"}
        home.settings(masking(*pair.values(), awsPairs=[pair]))
        setup = "AWS_SESSION_TOKEN=$MY_TOKEN"
    elif source == "file":
        names = ["AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN"]
        home.write(".aws/credentials", "[default]\n" + "".join(f"{name.lower()}={home.env.pop(name)}\n" for name in names))
        home.settings(masking(files=[{"path": "~/.aws/credentials", "mode": "mask"}]))
        setup = "eval $(sed -n 's/^aws_[a-z_]*/\\U&/p' ~/.aws/credentials)"
    done = home.run(f"""{setup}
        curl -sS -H "X-Amz-Security-Token: $AWS_SESSION_TOKEN" -H "Authorization: Bearer $AWS_SESSION_TOKEN" {ENDPOINT}/
        {CURL} -H "X-Api-Key: $AWS_SESSION_TOKEN" {ENDPOINT}/""")
    assert len(web.requests) == 2 and not web.saw(aws.TOKEN)
    assert "an AWS session token goes only into" in done.stderr
    assert home.output(f'{setup}\n{CURL} -H "X-Amz-Security-Token: $AWS_SESSION_TOKEN" {ENDPOINT}/'.lstrip()).endswith("200")
    assert web.last.headers["X-Amz-Security-Token"] == aws.TOKEN


def test_a_body_too_large_to_hash_is_refused(home, web):
    assert home.output(f"head -c 65M /dev/zero >file; {CURL} --data-binary @file {ENDPOINT}/").endswith("X-Amz-Content-Sha256\n413")
    assert not web.requests


@pytest.mark.parametrize("form, script", [
    ("streaming", f"{CURL} -H 'X-Amz-Content-Sha256: STREAMING-AWS4-HMAC-SHA256-PAYLOAD' -d x {ENDPOINT}/"),
    ("presigned", f'curl -sS "$({CLI} s3 presign s3://bucket/key)"'),
    ("sigv4a", f'curl -sS -H "Authorization: AWS4-ECDSA-P256-SHA256 Credential=$AWS_ACCESS_KEY_ID/1/s3/aws4_request" {ENDPOINT}/'),
])
def test_what_cannot_be_signed_again_is_refused_or_passed_as_it_is(home, web, form, script):
    assert f"credentials.sigv4.{form}" in home.output(script) and not web.requests
    home.settings(masking("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", sigv4={form: "passthrough"}))
    assert "SignatureDoesNotMatch" in home.output(script) and not web.saw(aws.ID) and not web.saw("MadeUp")


if SUITE.exists():
    @pytest.mark.parametrize("form", ["header", "query"])
    @pytest.mark.parametrize("case", sorted(path.parent.name for path in SUITE.glob("*/context.json")))
    def test_aws_s_own_suite(home, case, form):
        def read(name):
            return (SUITE / case / f"{form}-{name}.txt").read_text()

        head, _, body = re.sub(r"\n +", " ", read("signed-request")).partition("\n\n")
        method, target, fields = re.fullmatch(r"(\S+) (.*?) HTTP/1.1\n(.*)", head, re.DOTALL).groups()
        fields = re.sub(r"Signature=\w+", "Signature=", fields)
        if form == "query":  # the same parts, in the places where the proxy reads them
            query = dict(urllib.parse.parse_qsl(target.partition("?")[2]))
            target = re.sub(r"&X-Amz-(Signature|Security-Token)=[^&]*" if "header-after" in case else r"&X-Amz-Signature=\w+", "", target)
            fields += (f"\nX-Amz-Date:{query['X-Amz-Date']}\nAuthorization:AWS4-HMAC-SHA256 Credential={query['X-Amz-Credential']}, "
                       f"SignedHeaders={query['X-Amz-SignedHeaders']}, Signature=")
        key = re.search(r'"secret_access_key": "(.*?)"', (SUITE / case / "context.json").read_text())[1]
        done = home.execute("sigv4_sign", key, read("string-to-sign"), input=f"{method}\n{target}\n{fields}\n\n{body}")
        assert done.stdout.endswith(f"Signature={read('signature')}")
