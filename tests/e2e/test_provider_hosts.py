"""A wildcard over AWS's domain injects only toward the hosts that AWS itself answers."""

import json

import pytest
from support import aws, providers
from support.home import SECRET

SERVICE_HOSTS = """
    sts.amazonaws.com iam.us-gov.amazonaws.com sts-fips.us-gov-west-1.amazonaws.com ec2.ap-southeast-2.api.aws
    bedrock-runtime.us-east-1.amazonaws.com lambda.eu-central-1.amazonaws.com es.us-east-1.amazonaws.com
    api.ecr.us-east-1.amazonaws.com 123456789012.dkr.ecr.us-east-1.amazonaws.com portal.sso.us-east-1.amazonaws.com
    runtime.sagemaker.us-east-1.amazonaws.com 123456789012.ddb.us-east-1.amazonaws.com bucket.s3.amazonaws.com
    my.bucket.s3.dualstack.us-east-1.amazonaws.com bucket.s3-us-west-2.amazonaws.com
    execute-api-logs.s3.us-east-1.amazonaws.com domain-123456789012.d.codeartifact.us-east-1.amazonaws.com
""".split()
CUSTOMER_HOSTS = """
    abc123.execute-api.us-east-1.amazonaws.com execute-api.us-east-1.amazonaws.com
    s3.execute-api.us-east-1.amazonaws.com name-1.us-east-1.elb.amazonaws.com name-1.elb.us-east-1.amazonaws.com
    ec2-192-0-2-1.compute-1.amazonaws.com ec2-192-0-2-1.us-west-2.compute.amazonaws.com
    abc123.lambda-url.us-east-1.on.aws search-name-abc.us-east-1.es.amazonaws.com abc.us-east-1.aoss.amazonaws.com
    abc123.gr7.us-east-1.eks.amazonaws.com abc123.eks-cluster.us-east-1.api.aws
    abc123.appsync-api.us-east-1.amazonaws.com bucket.s3-website-us-east-1.amazonaws.com
    bucket.s3-website.us-east-1.amazonaws.com name-123456789012.s3-object-lambda.us-east-1.amazonaws.com
    vpce-1.vpce-svc-2.us-east-1.vpce.amazonaws.com db.abc123.us-east-1.rds.amazonaws.com
    abc123.gateway.bedrock-agentcore.us-east-1.amazonaws.com abc.future-service.us-east-1.amazonaws.com
""".split()
SEND_TOKENS = ('curl -sS -H "Authorization: Bearer $AWS_BEARER_TOKEN_BEDROCK" '
               '-H "X-Amz-Security-Token: $AWS_SESSION_TOKEN"')
SIGN = "curl -sS -u $AWS_ACCESS_KEY_ID:$AWS_SECRET_ACCESS_KEY --aws-sigv4"


@pytest.fixture(autouse=True)
def credentials(home, web):
    providers.set_up_aws(home, web)
    home.env["AWS_BEARER_TOKEN_BEDROCK"] = SECRET


def list_receivers(home, hosts, *options):
    reports = {host: home.execute("credguard", "explain", "--json", "--host", host, *options) for host in hosts}
    return [host for host, done in reports.items() if json.loads(done.stdout).get("receives")]


def test_aws_profile_injects_only_toward_service_hosts(home):
    assert list_receivers(home, SERVICE_HOSTS + CUSTOMER_HOSTS, "--profile", "aws") == SERVICE_HOSTS


def test_github_profile_does_not_inject_toward_user_content(home):
    home.env["GH_TOKEN"] = SECRET
    hosts = ["api.github.com", "octo.github.io", "octo.github.com", "raw.githubusercontent.com"]
    assert list_receivers(home, hosts, "--profile", "github") == ["api.github.com"]


def test_api_gateway_gets_sentinels(home, web):
    done = home.run(f"""{SEND_TOKENS} https://{providers.API_GATEWAY}/
                        {SIGN} aws:amz:us-east-1:execute-api https://{providers.API_GATEWAY}/""", "--profile", "aws")
    assert len(web.requests) == 2
    assert [secret for secret in (SECRET, aws.TOKEN, aws.ID) if web.saw(secret)] == []
    assert "name it in injectHosts" in done.stderr


def test_bedrock_gets_the_bearer_token(home, web):
    home.output(f"{SEND_TOKENS} https://{providers.BEDROCK}/", "--profile", "aws")
    assert web.last.headers["Authorization"] == f"Bearer {SECRET}"


@pytest.mark.parametrize("entry, is_injected", [
    ({}, False),
    ({"injectHosts": ["*.amazonaws.com"]}, False),
    ({"injectHosts": ["*.amazonaws.com", providers.API_GATEWAY]}, True),
    ({"injectHosts": ["*.execute-api.us-east-1.amazonaws.com"]}, True),
])
def test_hand_written_mask_must_name_a_customer_host(home, web, entry, is_injected):
    home.settings({"network": {"tlsTerminate": {}, "allowedDomains": ["*.amazonaws.com"]},
                   "credentials": {"envVars": [{"name": "AWS_BEARER_TOKEN_BEDROCK", "mode": "mask", **entry}]}})
    home.output(f"{SEND_TOKENS} https://{providers.API_GATEWAY}/")
    assert (web.last.headers["Authorization"] == f"Bearer {SECRET}") == is_injected
