"""Ranged and compressed downloads return the stored bytes, except for secrets."""

import base64
import re

import pytest
from support import aws, objects
from support.home import SECRET
from support.internet import ADDRESS, FILES, far_side
from support.objects import compress, store_object
from support.site import BIG

HTTP2_PORT = 4445
STORE = f"https://api.github.com:{objects.PORT}"
AWS_CLI = f"/usr/bin/aws --endpoint-url {STORE}"
PADDING = base64.b32encode(BIG[:6250])
DOCUMENT = PADDING + SECRET.encode() + PADDING
OFFSET = len(PADDING)
EACH_PROTOCOL = pytest.mark.parametrize("store", [f"--http1.1 {STORE}", f"--http2 https://api.github.com:{HTTP2_PORT}"])
EACH_CODING = pytest.mark.parametrize("coding", ["gzip", "br", "zstd"])


def mask_variables(home, *names):
    home.settings({"network": {"tlsTerminate": {}, "allowedDomains": ["api.github.com"]},
                   "credentials": {"envVars": [{"name": name, "mode": "mask"} for name in names]}})


@pytest.fixture(scope="module", autouse=True)
def object_store(hosts):
    with far_side():
        hosts.serve(ADDRESS, objects.PORT, objects.ObjectStore, hosts.tls)
    hosts.start(HTTP2_PORT, "nghttpx", "--conf=/dev/null", "--single-process", "--no-ocsp", "--insecure",
                f"-f{ADDRESS},{HTTP2_PORT}", f"-b{ADDRESS},{objects.PORT};;tls", FILES / "site.key", FILES / "site.pem")


@pytest.fixture(autouse=True)
def credentials(home, web):
    home.env.update(GH_TOKEN=SECRET, AWS_ACCESS_KEY_ID=aws.ID, AWS_SECRET_ACCESS_KEY=aws.KEY, AWS_REGION="here",
                    AWS_EC2_METADATA_DISABLED="true", AWS_MAX_ATTEMPTS="1", AWS_CA_BUNDLE=str(web.authority))
    mask_variables(home, "GH_TOKEN", "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY")
    objects.objects.clear()
    store_object("/document", DOCUMENT)


def run_with_sentinel(home, script):
    """Returns the script's output, and DOCUMENT as that session should see it."""
    sentinel, output = home.output(f"echo $GH_TOKEN; {script}").split("\n", 1)
    return output, DOCUMENT.decode().replace(SECRET, sentinel)


@EACH_PROTOCOL
def test_resumed_download_is_scrubbed(home, store):
    script = f"curl -sS -r 0-{OFFSET + 8} -o file {store}/document; curl -sS -C - -o file {store}/document; cat file"
    output, expected = run_with_sentinel(home, script)
    assert output == expected
    assert home.bare(script) == DOCUMENT.decode()


@pytest.mark.parametrize("field, query", [("Range", ""), ("x-ms-range", ""), ("Range", "?status=200")])
def test_single_byte_ranges_are_scrubbed(home, field, query):
    requests = [f"-sS -H '{field}: bytes={index}-{index}' {STORE}/document{query}" for index in range(OFFSET, OFFSET + 40)]
    output, expected = run_with_sentinel(home, "curl " + " --next ".join(requests))
    assert output == expected[OFFSET:OFFSET + 40]


@EACH_PROTOCOL
@pytest.mark.parametrize("requested, start, end", [
    ("0-0", 0, 1), ("0-", 0, 20040), ("10020-", 10020, 20040), ("-10020", 10020, 20040), ("-99999", 0, 20040),
    ("20039-" + "9" * 30, 20039, 20040), ("5-10010", 5, 10011),
])
def test_response_has_the_requested_range(home, store, requested, start, end):
    output, expected = run_with_sentinel(home, f"curl -sS -i -H 'Range: bytes={requested}' {store}/document")
    head, body = output.split("\n\n")
    assert body == expected[start:end]
    assert f"content-range: bytes {start}-{end - 1}/20040" in head.lower().split("\n")
    assert f"content-length: {end - start}" in head.lower().split("\n")


@EACH_PROTOCOL
@pytest.mark.parametrize("requested", ["20040-", "20041-20050", "99999-", "-0"])
def test_unsatisfiable_range_gives_416(home, store, requested):
    write_out = "%{http_code} %header{content-range}"
    assert home.output(f"curl -sS -w '{write_out}' -H 'Range: bytes={requested}' {store}/document") == "416 bytes */20040"


@pytest.mark.parametrize("arguments", [
    f"-r 0-10008,10009- {STORE}/document", f"-H 'Range: bytes 0-10008' {STORE}/document",
    f"-r 0-10008 {STORE}/document?ignore", f"""-r 0-10008 -H 'If-Range: "old"' {STORE}/document""",
], ids=["multiple", "malformed", "ignored", "if_range"])
def test_whole_object_is_returned_when_the_range_does_not_apply(home, arguments):
    output, expected = run_with_sentinel(home, f"curl -sS -w %{{http_code}} {arguments}")
    assert output == expected + "200"


def test_range_that_the_host_shortens_ends_before_a_split_secret(home):
    output, expected = run_with_sentinel(home, f"curl -sS -i -r 9000- {STORE}/document?end=10020")
    head, body = output.split("\n\n")
    last = int(re.search(r"bytes 9000-(\d+)/20040", head)[1])
    assert last < OFFSET
    assert body == expected[9000:last + 1]


@pytest.mark.parametrize("arguments", [
    f"-r 10010- {STORE}/document?start=10010", f"-r 10000- {STORE}/document?end=10020",
    f"{STORE}/document?range=10010-10020", f"{STORE}/document?range=0-1,10010-10020",
    f"-r -10030 '{STORE}/document?length=*'", f"-H 'Range: items=0-1' '{STORE}/document?range=10010-10020&status=200'",
])
def test_range_without_margins_is_refused(home, arguments):
    assert SECRET[10:20] in home.bare(f"curl -sS {arguments}")
    assert re.fullmatch(r"credguard: .*\n502", home.output(f"curl -sS -w %{{http_code}} {arguments}"))


def test_body_shorter_than_its_content_range_fails(home):
    done = home.run(f"curl -sS -r 9000- {STORE}/document?truncate=10020")
    assert done.returncode != 0
    assert SECRET[:10] not in done.stdout


@pytest.mark.parametrize("option", ["-i", "-I"])
def test_checksum_of_a_range_is_removed(home, option):
    script = f"curl -sS {option} -r 10010-10010 {STORE}/document"
    assert "content-md5" in home.bare(script).lower()
    assert "content-md5" not in home.output(script).lower()


def test_pagination_range_and_s3_part_are_unchanged(home):
    assert home.output(f"curl -sS -H 'Range: items=0-1' {STORE}/document") == "[1, 2]"
    assert home.output(f"curl -sS '{STORE}/document?partNumber=2&range=5-9'") == DOCUMENT[5:10].decode()


def test_aws_parallel_download_scrubs_a_secret_across_two_parts(home):
    prefix, suffix = BIG[:(8 << 20) - 20], BIG[:9 << 20]
    store_object("/bucket/large", prefix + SECRET.encode() + suffix)
    sentinel = home.output(f"{AWS_CLI} s3 cp --quiet s3://bucket/large file; printf $GH_TOKEN")
    is_expected = (home.project / "file").read_bytes() == prefix + sentinel.encode() + suffix
    assert is_expected


def test_range_signed_with_an_unmasked_key_names_the_cause(home):
    mask_variables(home, "GH_TOKEN")
    script = (f"curl -sS -u {aws.ID}:{aws.KEY} --aws-sigv4 aws:amz:here:s3 -H 'Range: bytes=0-4' {STORE}/document")
    home.write("project/script", script)
    assert home.bare(script) == DOCUMENT[:5].decode()
    assert "mask the signing key" in home.output("bash script")


def test_s3_object_keeps_its_access_key_id_through_an_edit(home):
    store_object("/bucket/config", f"id = {aws.ID}\n".encode())
    home.output(f"{AWS_CLI} s3 cp --quiet s3://bucket/config .; echo edit >>config; {AWS_CLI} s3 cp --quiet config s3://bucket/")
    assert objects.objects["/bucket/config"][0] == f"id = {aws.ID}\nedit\n".encode()


def test_secret_key_beside_its_access_key_id_is_scrubbed(home):
    store_object("/keys", compress("gzip", f"{aws.ID} {aws.KEY}".encode()), "gzip")
    sentinel, *stored = home.output(f"echo $AWS_SECRET_ACCESS_KEY; curl -sS --compressed {STORE}/keys").split()
    assert stored == [aws.ID, sentinel]


@EACH_CODING
@pytest.mark.parametrize("size", [0, 100000, 5 << 20])
def test_compressed_object_without_a_secret_is_unchanged(home, coding, size):
    stored = home.write("project/expected", compress(coding, BIG[:size] + bytes(size))).read_bytes()
    store_object("/object", stored, coding)
    home.output(f"curl -sS {STORE}/object | cmp - expected")


@pytest.mark.parametrize("coding", ["br", "zstd"])
def test_secret_in_a_compressed_object_is_scrubbed(home, coding):
    store_object("/object", compress(coding, DOCUMENT * 50), coding)
    output, expected = run_with_sentinel(home, f"curl -sS --compressed {STORE}/object")
    is_expected = output == expected * 50
    assert is_expected


@pytest.mark.parametrize("coding", ["br", "zstd"])
def test_secret_late_in_a_compressed_object_aborts_the_download(home, coding):
    store_object("/object", compress(coding, BIG[:3 << 20] + DOCUMENT), coding)
    script = f"curl -sS --compressed -o file {STORE}/object"
    assert "after the first 2 MiB" in home.run(script).stderr
    assert SECRET.encode() not in (home.project / "file").read_bytes()
    home.bare(f"{script}; grep -q {SECRET} file")


@pytest.mark.parametrize("coding", ["br", "zstd"])
@pytest.mark.parametrize("suffix", [b"", b"trailing bytes" * 9], ids=["truncated", "corrupt"])
def test_invalid_compressed_object_is_not_passed_on(home, coding, suffix):
    stored = compress(coding, PADDING)
    store_object("/object", stored + suffix if suffix else stored[:-5], coding)
    done = home.run(f"curl -sS {STORE}/object")
    assert done.returncode != 0
    assert done.stdout == ""


@EACH_CODING
@EACH_PROTOCOL
def test_ranges_of_a_compressed_object_share_one_scan(home, web, store, coding):
    store_object("/object", home.write("project/expected", compress(coding, PADDING + BIG[:50000])).read_bytes(), coding)
    home.output(f"for range in 0-9 10-19999 20000-; do curl -sS -r $range {store}/object; done | cmp - expected")
    assert [request.headers["Range"] for request in web.requests].count("bytes=0-") == 1


@EACH_CODING
def test_range_is_refused_once_a_compressed_object_holds_a_secret(home, coding):
    store_object("/object", compress(coding, PADDING), coding)
    home.write("project/replacement", compress(coding, DOCUMENT))
    script = f"""curl -sSf -r 1- -o file {STORE}/object; curl -sS -T replacement -H 'Content-Encoding: {coding}' {STORE}/object
        curl -sS -r 1- {STORE}/object"""
    assert "can only be downloaded whole" in home.output(script)
    home.bare(f"curl -sS -r 1- {STORE}/object | cmp - replacement 0 1")


def test_aws_parallel_download_of_a_gzip_object_is_unchanged(home):
    store_object("/bucket/large", home.write("project/expected", compress("gzip", BIG[:17 << 20])).read_bytes(), "gzip")
    home.output(f"{AWS_CLI} s3 cp --quiet s3://bucket/large file; cmp file expected")
