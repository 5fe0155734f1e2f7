"""Where each fuzz target starts. An input that once found a fault belongs here too."""

import base64
import contextlib
import gzip
import json
import ssl
import zlib

SECRET, SENTINEL = b"ghp_Made0Up1For2Tests3Only4aBcDeFgHiJkLm", b"ghp_0123456789abcdefghij0123456789abcdef"
ECHO = b"a " + SECRET + b" b " + base64.b64encode(b"u:" + SECRET) + b" ghp_Made0Up"
MASK = {"mode": "mask", "injectHosts": ["x.a.com"], "injectIn": ["body"], "extract": "a(.*)", "maskClaims": ["sub"]}
SETTINGS = json.dumps({"sandbox": {
    "filesystem": {"denyRead": ["**/.env", "~/[a-z]*"], "allowRead": ["/etc/secret", "/key"], "allowWrite": ["${projectDir}/..", "~"], "disabled": True},
    "network": {"allowedDomains": ["*", "[::1]:80", "no.a.com"], "allowUnixSockets": ["/run"], "httpProxyPort": 1, "tlsTerminate": {"excludeDomains": ["b.com"]}},
    "credentials": {"envVars": [{"name": "TOKEN", **MASK}], "files": [{"path": "/a", **MASK}], "sigv4": {"streaming": "deny"},
                    "awsPairs": [{"accessKeyIdVar": "A", "secretAccessKeyVar": "B"}]}},
    "permissions": {"deny": ["Read(./é)", "WebFetch(domain:b.com)"], "allow": ["Edit(//tmp)"]}}).encode()
BUNDLE = json.dumps({
    "root": {"path": "rootfs"}, "process": {"env": ["A=1", "A=2"], "args": ["sh"], "rlimits": [{"hard": 2**64 - 1, "soft": -1.5e3}]},
    "mounts": [{"type": "bind", "source": "a", "options": ["rbind"]}], "linux": {"cgroupsPath": "a-b.slice:cri:c"},
    "annotations": {"io.kubernetes.cri.container-type": "container", "io.kubernetes.cri.container-name": "main"}}).encode()
SIGNED = (b"PUT /a/../%7e?b=1&a&X-Amz-Signatur=1 HTTP/1.1\r\nHost: 127.0.0.1\r\nX-Amz-Date: 20300101T000000Z\r\nX:  a  b\r\n@"
          b"Authorization: AWS4-HMAC-SHA256 Credential=AKID/20300101/r/s3/aws4_request, SignedHeaders=host;x;x-amz-date, Signature=00\r\n\r\nbody")


def tls_hello():
    context, sent = ssl.create_default_context(), ssl.MemoryBIO()
    context.set_alpn_protocols(["h2"])
    with contextlib.suppress(ssl.SSLWantReadError):
        context.wrap_bio(ssl.MemoryBIO(), sent, server_hostname="x.a.com").do_handshake()
    return sent.read()


def jwt(claims):
    return b".".join(base64.urlsafe_b64encode(part).rstrip(b"=") for part in [b'{"alg":"HS256"}', json.dumps(claims).encode(), b"signature" * 3])


def envelope(flag, message):
    return bytes([flag]) + len(message).to_bytes(4, "big") + message


def frame(kind, flags, stream, payload=b""):
    return len(payload).to_bytes(3, "big") + bytes([kind, flags]) + stream.to_bytes(4, "big") + payload


def headers(stream, flags, *fields):
    return frame(1, 4 | flags, stream, b"".join(b"\0%c%s%c%s" % (len(name), name, len(value), value) for name, value in zip(fields[::2], fields[1::2])))


def request(stream, flags):
    return headers(stream, flags, b":method", b"POST", b":scheme", b"http", b":path", b"/?key=" + SENTINEL, b":authority", b"127.0.0.1",
                   b"authorization", b"Bearer " + SENTINEL, b"cookie", b"a=b", b"content-type", b"application/json")


def sized(head, body):
    return head + b"Content-Length: %d\r\n\r\n" % len(body) + body


def steps(*parts):
    return b"~~".join(parts)


ASK, OK = b"cAuthorization: Basic " + base64.b64encode(b"u:" + SENTINEL) + b"\r\n", b"hHTTP/1.1 200 OK\r\n"
FIELD = b'{"access_token": "' + SENTINEL + b'"}'
# A gzip block whose packed bytes spell the secret.
PACKED_SECRET = zlib.decompress(base64.b64decode(
    "eNpjZJfv5mDovWWb/T+EyeP//wQGBtb/IQwwFhLQh0kyYZfEApBMxNSUnlEQ75uYkmoQWmDoll9kFJJaXFJs7J+XU2mS6JTskuqW7pHple2Ti8twdIDuJOJc"
    "QRu/0drNJJgO1k8drSiACQACaq2t"))
SEEDS = {
    "settings": [b"\1" + SETTINGS, b"\3" + SETTINGS, b'\3\xef\xbb\xbf{"sandbox": {"denyread": ["\\ud83d\\ude00", 1e3, null]}, // c\r\n}'],
    "globs": [b"**/.env\na/[!b-d]?*.pem\n\\*\na/x1.pem", b"*a*b?\nxaybz"],
    "domains": [b"*.a.com\n*.b.a.com:443\nC.b.a.com.:443", b"*\n[::ffff:1.2.3.4]\n0x1020304:80"],
    "hello": [b"\xff" + tls_hello(), b"\2GET / HTTP/1.1\r\nHost: a.com\r\n\r\n", b"\4PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"],
    "dns": [b"id\1\0\0\1\0\0\0\0\0\0" + name + b"\1a\3com\0\0\1\0\1" for name in [b"\1X", b"\2no"]],
    "scrubber": [b"\0\3" + ECHO, PACKED_SECRET, b"\1\7" + gzip.compress(ECHO), b"\1\1" + gzip.compress(ECHO, 0) * 2, b"\2\7" + zlib.compress(ECHO),
                 b"\3\7" + envelope(0, ECHO) * 2, b"\4\7" + envelope(1, gzip.compress(ECHO)), b"\5\7\1\x14" + ECHO[:20] + b"\x89\0\x80\x7e\0\x40" + ECHO[20:84]],
    "range": [b"bytes=50-60\nbytes 10-100/200", b"bytes=-9\nbytes 151-199/200", b"bytes=1-\nbytes 0-99/*"],
    "codec": [b"\0\3" + ECHO, b"\1\7" + ECHO],
    "issuers": [
        b"POST /a//%2e%2E/api/v4/user%2Frunners.json;a?_method=x HTTP/1.1\r\n\r\n",
        b'POST /graphql HTTP/1.1\r\nContent-Type: application/json; charset=utf-8\r\n\r\n[{"query": "mutation{\\u0072unnerCreate}"}]',
        b"POST /?a;Action=x HTTP/1.1\r\nX-Amz-Target: a.b\r\nContent-Type: application/x-www-form-urlencoded\r\n\r\nAction=%41ssumeRole",
    ],
    "formats": [bytes([number]) + text.replace(b"@", SECRET).replace(b"&&", b"@") for number, text in enumerate([
        b'export A_TOKEN="@\\n" # B_KEY=@\nURL=https://u:p%41ss&&h/?key=@\n',
        b"A_TOKEN='@' x --token @ \"$(a)\" $'b' <<EOF\n@\nEOF\nfor f in ~/*; do . $f; done\nset -x B_KEY @\n",
        b'[a]\n//h/:_auth = dTpw ; c\n"x:_authToken" "@"\npassword:\n  @\n',
        b'[url "https://@&&h"]\n\textraheader = "Authorization: basic dTpwYXNzd29yZDAxMjM0NTY3ODk=" \\\n # c\n',
        b'{"a": ["--token", "\\u0041@", 1.5], /* @ */ "token": "Bearer @",} // c',
        b"# @\ntoken: &a !!str >-\n  @\n  b\nl: [--token, '@', *a]\n? [x]\n: y\n",
        b"[[a.'b']]\ntoken = \"\"\"\n@\\\n \"\"\"\nc = {d = ['--token', '@'], e = 1979-05-27 07:32:00Z}\n",
        b'machine h login u password "@\\t"\nmacdef x\n@\n\ndefault password @\n',
        b"https://u:@&&h\n",
        b'<a token="@"><password> @ </password><!-- <name>token</name><value><![CDATA[@]]></value> < --></a>',
        b"let g:api_key = '@'\n\n# @",
    ])],
    "staging": [b"\xff".join(versions).replace(b"@", SENTINEL).replace(b"%", SECRET) for versions in [
        [b'[core]\n\tpager = "a\\\n b" ; c\n[remote "o"]\n\turl = https://h/a\n',
         b'[core]\n\tbare = false\n[remote "o"]\n\turl = h:b\n[branch "b"]\n\tremote = o\n', b'[remote "o"] url = https://h/a\r\n[x]\ny'],
        [b"A_TOKEN=@\nB=1\n", b"# c\nC_TOKEN='@'\nB=\"2\n\"\n", b"export A_TOKEN=%\nB=1\nD=4"],
        [b"gitdir: ../.git/modules/a\n", b"pick 1\n\tx a\r\n# b\n", b" '--ours'\n"],
    ]],
    "sigv4": [SIGNED.replace(b"@", extra) for extra in [b"", b"X-Amz-Content-Sha256: STREAMING-UNSIGNED-PAYLOAD-TRAILER\r\n"]],
    "jwt": [choice + b"[a]\nt = " + jwt({"sub": "someone", "exp": 1, "list": [{"a": "é"}]}) for choice in [b"\0", b"\1"]],
    "http1": [
        steps(ASK + b"\r\n", sized(OK + b"X: " + SECRET + b"\r\n", ECHO), sized(b"cPOST / HTTP/1.1\r\nHost: 127.0.0.1\r\nContent-Type: application/json\r\n", FIELD), b"H" + OK[1:] + b"\r\n" + ECHO),
        steps(sized(ASK + b"Expect: 100-continue\r\nContent-Type: application/x-www-form-urlencoded\r\n", b"key=" + SENTINEL), b"hHTTP/1.1 100 Go\r\n\r\n",
              sized(OK + b"Content-Encoding: gzip\r\n", gzip.compress(ECHO))),
        steps(ASK + b"Transfer-Encoding: chunked\r\n\r\n1\r\na\r\n0\r\nT: v\r\n\r\n", OK + b"Transfer-Encoding: chunked\r\n\r\n28\r\n" + SECRET, b"h\r\n0\r\nT: " + SECRET + b"\r\n\r\n"),
        steps(ASK + b"Connection: upgrade\r\nUpgrade: websocket\r\n\r\n", b"hHTTP/1.1 101 S\r\nConnection: upgrade\r\nUpgrade: websocket\r\n\r\n", b"h\x81\x28" + SECRET, b"C\x88\0"),
    ],
    "http2": [
        steps(b"c" + request(1, 0) + frame(0, 1, 1, FIELD) + request(3, 1), b"h" + frame(4, 0, 0) + headers(1, 0, b":status", b"200", b"content-type", kind),
              b"h" + frame(0, 0, 1, envelope(0, ECHO)) + headers(1, 1, b"grpc-status", SECRET), ending)
        for kind, ending in [(b"application/grpc", b"c" + frame(3, 0, 3, b"\0\0\0\x08")), (b"text/plain", b"h" + frame(7, 0, 0, b"\0\0\0\1\0\0\0\0"))]
    ] + [steps(b"c" + request(1, 1), b"c", b"h" + frame(4, 0, 0) + headers(1, 1, b":status", b"000"))],
    "control": [b"\0\0\x10" + b"".join(bytes([effect, 4, 0, 0, 0, 1]) + path + b"\0/via\0file\0" for effect, path in enumerate([b"/a/**/b", b"/a/*.pem", b"/a/[b]"])),
                b"\1\3\4" + SETTINGS + b"\0\4\0"],
    "bundle": [BUNDLE],
}
