"""Mocks of providers' APIs: hosts under AWS's domain, and endpoints that issue or store a credential."""

import base64
import functools
import json
import ssl

from support import aws, internet
from support.machine import root

ADDRESS = internet.AWS_ADDRESS
API_GATEWAY = "abc123.execute-api.us-east-1.amazonaws.com"
BEDROCK = "bedrock-runtime.us-east-1.amazonaws.com"
BUCKET = "bucket.s3.us-east-1.amazonaws.com"
STS = "sts.us-east-1.amazonaws.com"
AWS_HOSTS = [API_GATEWAY, BEDROCK, BUCKET, STS, "sts.amazonaws.com", "iam.amazonaws.com",
             *(f"{service}.us-east-1.amazonaws.com" for service in ["api.ecr", "codeartifact", "portal.sso"])]
ISSUED_SECRET = "Newly0Issued1Made2Up3Credential4"


class AwsIssuer(aws.Aws):
    """Answers each action that issues a credential with ISSUED_SECRET."""

    def page(self):
        action = dict(pair.partition("=")[::2] for pair in self.body.decode().split("&")).get("Action")
        is_authenticated = self.signer() or self.path.startswith("/federation/")
        if not is_authenticated or self.headers["Host"] == BUCKET or action == "GetCallerIdentity":
            super().page()
        elif action:
            member = "AccessKey" if action == "CreateAccessKey" else "Credentials"
            self.reply(f"<{action}Response><{action}Result><{member}><SecretAccessKey>{ISSUED_SECRET}"
                       f"</SecretAccessKey></{member}></{action}Result></{action}Response>".encode())
        else:
            login = base64.b64encode(f"AWS:{ISSUED_SECRET}".encode()).decode()
            self.reply(json.dumps({"authorizationData": [{"authorizationToken": login}],
                                   "authorizationToken": ISSUED_SECRET,
                                   "roleCredentials": {"secretAccessKey": ISSUED_SECRET}}).encode())


@functools.cache
def start_aws_hosts(web):
    """Serves AWS_HOSTS on port 443 of a second address in the test network, for the rest of the run."""
    root(f"""
        ip -n far address add {ADDRESS}/24 dev far
        echo {ADDRESS} {" ".join(AWS_HOSTS)} >>/etc/hosts
        openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout aws.key -out aws.pem \\
            -subj /CN=aws -CA ca.pem -CAkey ca.key -addext basicConstraints=CA:FALSE \\
            -addext subjectAltName={",".join(f"DNS:{name}" for name in AWS_HOSTS)}""", cwd=internet.FILES)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(internet.FILES / "aws.pem", internet.FILES / "aws.key")
    with internet.far_side():
        web.serve(ADDRESS, 443, AwsIssuer, context)


def set_up_aws(home, web):
    """Gives the user temporary AWS keys, and starts the hosts that accept them."""
    start_aws_hosts(web)
    home.env.update(AWS_ACCESS_KEY_ID=aws.ID, AWS_SECRET_ACCESS_KEY=aws.KEY, AWS_SESSION_TOKEN=aws.TOKEN,
                    AWS_REGION="us-east-1", AWS_EC2_METADATA_DISABLED="true", AWS_MAX_ATTEMPTS="1", AWS_PAGER="")


def reply_with_token(site):
    """A replacement for Site.page that issues ISSUED_SECRET at every path."""
    site.reply(json.dumps({"token": ISSUED_SECRET, "objects": [], "urls": {}}).encode(),
               **{"Content-Type": "application/json"})


def serve_release(site):
    """A replacement for Site.page that has one GitHub release, whose asset is the last upload."""
    uploads = [request.body for request in site.server.requests if request.path.startswith("/upload")]
    asset = {"name": "config.json", "url": "https://api.github.com/asset"}
    release = {"tag_name": "v1", "upload_url": "https://uploads.github.com/upload{?name,label}",
               "assets": [asset] if uploads else []}
    if site.path == "/asset":
        site.reply(uploads[-1])
    else:
        site.reply(json.dumps(release if "/releases/" in site.path else {}).encode(),
                   **{"Content-Type": "application/json"})
