"""Real clients authenticate with a sentinel, and need no set-up."""

import pytest
from support.home import EXAMPLE, SECRET
from support.internet import ADDRESS, BOTH_PORT, FILES, GRPC_PLAIN_PORT, GRPC_PORT, SSH_PORT, WEBSOCKET_PORT
from support.machine import root
from support.site import REPOSITORIES

SOURCES = {
    "fetch.mjs": """const answer = await fetch(process.argv[2], {headers: {Authorization: `Bearer ${process.env.GH_TOKEN}`}})
console.log(await answer.text())""",
    "strict.py": """import os, ssl, sys, urllib.request
context = ssl.create_default_context()
context.verify_flags |= ssl.VERIFY_X509_STRICT
request = urllib.request.Request(sys.argv[1], headers={"Authorization": "Bearer " + os.environ["GH_TOKEN"]})
print(urllib.request.urlopen(request, context=context).read())""",
    "Fetch.java": """import java.net.http.*;
class Fetch { public static void main(String[] url) throws Exception {
  var request = HttpRequest.newBuilder(java.net.URI.create(url[0])).header("Authorization", "Bearer " + System.getenv("GH_TOKEN"));
  System.out.println(HttpClient.newHttpClient().send(request.build(), HttpResponse.BodyHandlers.ofString()).body());
}}""",
    "fetch.go": """package main
import ("io"; "net/http"; "os")
func main() {
  request, _ := http.NewRequest("GET", os.Args[1], nil)
  request.Header.Set("Authorization", "Bearer " + os.Getenv("GH_TOKEN"))
  answer, err := http.DefaultClient.Do(request)
  if err != nil { panic(err) }
  io.Copy(os.Stdout, answer.Body)
}""",
    "chat.py": """import grpc, os, queue, sys
channel = grpc.secure_channel(sys.argv[1], grpc.ssl_channel_credentials()) if sys.argv[2] == "tls" else grpc.insecure_channel(sys.argv[1])
chat = channel.stream_stream("/test/Chat")
try:
    next(chat(iter([])))
except grpc.RpcError as error:
    assert (error.code(), error.details()) == (grpc.StatusCode.UNAUTHENTICATED, "bad token"), error
sentinel, outgoing = os.environ["GH_TOKEN"], queue.Queue()
call = chat(iter(outgoing.get, None), metadata=[("authorization", "Bearer " + sentinel), *((name, "1") for name in sys.argv[3:])], timeout=60)
for message in b"token " * 100, b"ends like ghp_M", b"", *[os.urandom(3 << 20)] * 5:
    outgoing.put(message)
    assert next(call) == message.replace(b"token", sentinel.encode())
outgoing.put(None)
assert list(call) == [] and dict(call.trailing_metadata()) == {"was": sentinel}""",
    "talk.py": """import asyncio, os, sys, websockets
async def main(sentinel):
    async with websockets.connect(sys.argv[1], extra_headers={"Authorization": "Bearer " + sentinel}, max_size=None) as socket:
        for message in "ends like ghp_M", "", os.urandom(5 << 20), "token":
            await socket.send(message)
            assert await asyncio.wait_for(socket.recv(), 60) == ("it is " + sentinel if message == "token" else message)
        assert await socket.recv() == sentinel
        await socket.wait_closed()
        assert socket.close_reason == sentinel
asyncio.run(main(os.environ["GH_TOKEN"]))""",
}
PYTHON = "/usr/bin/python3"


@pytest.fixture(autouse=True)
def example(home, web):
    web.start_http2()
    home.settings(EXAMPLE)
    home.env["GH_TOKEN"] = SECRET
    for name, text in SOURCES.items():
        home.write(f"project/{name}", text)


@pytest.mark.parametrize("port", [443, BOTH_PORT])
@pytest.mark.parametrize("client", [
    'curl -sS -H "Authorization: Bearer $GH_TOKEN"',
    'env -i curl -sS -H "Authorization: Bearer $GH_TOKEN"',
    'wget -qO- --header "Authorization: Bearer $GH_TOKEN"',
    "node fetch.mjs",
    f"{PYTHON} strict.py",
    f"""{PYTHON} -c 'import os, requests, sys; print(requests.get(sys.argv[1], auth=("", os.environ["GH_TOKEN"])).text)'""",
    "java Fetch.java",
    "GOCACHE=/tmp/go go run fetch.go",
])
def test_a_client_authenticates(home, client, port):
    assert "octo" in home.output(f"{client} https://api.github.com:{port}/user")


@pytest.mark.parametrize("client", ["wget -qO-", "node fetch.mjs", "java Fetch.java"])
def test_a_client_keeps_the_launcher_s_roots_for_other_hosts(home, client):
    assert "hello" in home.output(f"{client} https://uploads.github.com/")


def test_java_keeps_the_roots_of_its_own_store(home, web):
    home.bare(f"keytool -importcert -noprompt -storetype JKS -storepass secret -keystore ~/own.jks -file {web.authority}")
    home.env["JAVA_TOOL_OPTIONS"] = f"-Djavax.net.ssl.trustStore={home.path}/own.jks -Djavax.net.ssl.trustStorePassword=secret"
    del home.env["SSL_CERT_FILE"]
    assert "hello" in home.output("java Fetch.java https://uploads.github.com/")


def test_an_address_without_a_server_name_passes_strict_checks(home):
    home.settings({"network": {"tlsTerminate": {}, "allowedDomains": [ADDRESS]},
                   "credentials": {"envVars": [{"name": "GH_TOKEN", "mode": "mask"}]}})
    assert "octo" in home.output(f"{PYTHON} strict.py https://{ADDRESS}/user")


@pytest.mark.parametrize("roots", ["", "cafile={path}", 'ca="{text}"'])
def test_npm_authenticates_whatever_roots_it_has(home, web, roots):
    own = roots.format(path=web.authority, text=web.authority.read_text().replace("\n", "\\n"))
    home.write("project/.npmrc", f"registry=https://api.github.com/\n//api.github.com/:_authToken=${{GH_TOKEN}}\n{own}\n")
    assert home.output("npm view --cache /tmp/npm --no-update-notifier --fetch-retries 0 package version") == "1.2.3\n"


@pytest.mark.parametrize("port, way", [(443, "url"), (BOTH_PORT, "helper"), (443, "netrc")])
def test_git_clones_and_pushes_50_mb(home, port, way):
    root(f"rm -rf {REPOSITORIES}; git init -q --bare -b main {REPOSITORIES}/large.git")
    if way == "netrc":
        home.write(".netrc", f"machine api.github.com login octo password {home.env.pop('GH_TOKEN')}\n", 0o600)
        home.settings(EXAMPLE | {"credentials": {"files": [{"path": "~/.netrc", "mode": "mask", "extract": r"password (\S+)"}]}})
    if way == "helper":
        home.write(".gitconfig", '[credential]\nhelper = "!f() { echo username=octo; echo password=$GH_TOKEN; }; f"\n')
    url = f"https://{'octo:$GH_TOKEN@' if way == 'url' else ''}api.github.com:{port}/git/large.git"
    pushed, cloned = home.output(f"""
        git clone -q {url} && cd large
        head -c 50M /dev/urandom >blob && git -c core.compression=0 add blob
        git -c user.name=t -c user.email=t@example.com commit -qm large
        git -c core.compression=0 push -q origin HEAD:main && git rev-parse HEAD
        git clone -q --bare {url} /tmp/again && git -C /tmp/again rev-parse main""").split()
    assert pushed == cloned == root(f"git -C {REPOSITORIES}/large.git rev-parse main").strip()


@pytest.mark.parametrize("arguments", [f"{GRPC_PORT} tls", f"{GRPC_PORT} tls compress", f"{GRPC_PLAIN_PORT} plain"])
def test_grpc_streams_both_ways_and_keeps_its_trailers(home, web, arguments):
    web.start_services()
    home.settings(EXAMPLE | {"credentials": EXAMPLE["credentials"] | {"allowPlaintextInject": True}})
    assert home.output(f"{PYTHON} chat.py api.github.com:{arguments}; echo done") == "done\n"


def test_websocket_frames_flow_both_ways(home, web):
    web.start_services()
    assert home.output(f"{PYTHON} talk.py wss://api.github.com:{WEBSOCKET_PORT}/; echo done") == "done\n"


@pytest.mark.parametrize("host", ["api.github.com", "uploads.github.com"])
def test_ssh_logs_in(home, web, host):
    root(f"mkdir -p /run/sshd; test -e {FILES}/ssh || ssh-keygen -q -t ed25519 -N '' -f {FILES}/ssh; sed -i s/^tester:x/tester:*/ /etc/passwd")
    home.bare("ssh-keygen -q -t ed25519 -N '' -f key")
    web.start(SSH_PORT, "/usr/sbin/sshd", "-D", "-f/dev/null", f"-h{FILES}/ssh", f"-p{SSH_PORT}",
              "-oAuthorizedKeysFile=project/key.pub", "-oStrictModes=no")
    options = "-F /dev/null -i key -o StrictHostKeyChecking=no -o UserKnownHostsFile=/tmp/known"
    assert home.output(f"ssh {options} -p {SSH_PORT} {host} id -un") == "tester\n"
