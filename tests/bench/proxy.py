"""Clients to nginx in another network namespace, with one header rewritten between two TLS legs."""

import contextlib
import pathlib
import re
import statistics
import subprocess

from bench.table import print_table
from support.home import EXAMPLE, SECRET
from support.internet import ADDRESS, FILES, build_network
from support.machine import eventually, root
from support.sessions import Sessions

NGINX = f"""
daemon off; pid {FILES}/nginx.pid; error_log stderr; worker_rlimit_nofile 8192; events {{ worker_connections 4096; }}
http {{
    access_log off; keepalive_requests 1000000; client_max_body_size 0; client_body_temp_path {FILES}/body;
    http2_body_preread_size 1m;
    server {{
        listen {ADDRESS}:80; listen {ADDRESS}:443 ssl http2; ssl_protocols TLSv1.3; ssl_certificate {FILES}/site.pem; ssl_certificate_key {FILES}/site.key;
        if ($http_authorization != "Bearer {SECRET}") {{ return 401; }}
        location / {{ return 200 "hello"; }}
        location /big {{ root {FILES}; }}
        location /up {{ client_body_buffer_size 1m; proxy_pass http://{ADDRESS}/; proxy_pass_request_body off; proxy_set_header Content-Length 0; }}
    }}
}}
"""
HAPROXY = "global\n    nbthread 1\n" + "".join(f"""
listen swap{port}
    mode http
    timeout connect 1m
    timeout client 1m
    timeout server 1m
    bind 127.0.0.1:{port} ssl crt {FILES}/both.pem alpn {protocol}
    http-request replace-header Authorization (.*)sentinel \\1{SECRET}
    http-reuse always
    server site {ADDRESS}:443 ssl verify required ca-file {FILES}/ca.pem sni str(api.github.com) alpn {protocol}
""" for port, protocol in [(8441, "http/1.1"), (8442, "h2")])
# Name: how many units, and curl's arguments.
LOADS = {
    "kept alive": (10000, "'https://api.github.com/[1-10000]'"),
    "32 at once": (10000, "-Z --parallel-max 32 $at_once 'https://api.github.com/[1-10000]'"),
    "new connection": (300, "-H 'Connection: close' --no-sessionid 'https://api.github.com/[1-300]'"),
    "MiB down": (512, "'https://api.github.com/big?[1-4]'"),
    "MiB up": (512, f"-T {FILES}/big 'https://api.github.com/up?[1-4]'"),
}
TOKEN = '-H "Authorization: Bearer $GH_TOKEN"'

# Opens connections, and keeps each open after the start of its answer.
HOLDER = """import os, resource, socket, ssl, sys
resource.setrlimit(resource.RLIMIT_NOFILE, (4096, 4096))
context, peers = ssl.create_default_context(), []
for _ in range(1000):
    peer = socket.socket()
    peer.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 4096)
    peer.connect(("api.github.com", 443))
    peers.append(context.wrap_socket(peer, server_hostname="api.github.com"))
    peers[-1].send(f"GET {sys.argv[1]} HTTP/1.1\\r\\nHost: api.github.com\\r\\nAuthorization: Bearer {os.environ['GH_TOKEN']}\\r\\n\\r\\n".encode())
    assert b" 200 " in peers[-1].recv(1000)
"""


@contextlib.contextmanager
def running(*command):
    with subprocess.Popen(command) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextlib.contextmanager
def servers(home):
    build_network()
    (FILES / "nginx.conf").write_text(NGINX)
    (FILES / "haproxy.cfg").write_text(HAPROXY)
    root("head -c 128M /dev/urandom >big; cat site.pem site.key >both.pem", cwd=FILES)
    home.settings(EXAMPLE)
    home.env.update(GH_TOKEN=SECRET, SSL_CERT_FILE=f"{FILES}/ca.pem")
    with running("ip", "netns", "exec", "far", "nginx", "-e", "stderr", "-c", FILES / "nginx.conf"), \
            running("haproxy", "-q", "-f", FILES / "haproxy.cfg") as haproxy, Sessions(home, "ns") as sessions:
        eventually(lambda: root("ss -Hltn") and root("ss -N far -Hltn"))
        yield sessions, haproxy.pid


def guarded(home, sessions, secrets=1):
    """A shell whose supervisor holds so many secrets, all for the same host."""
    others = {f"TOKEN_{number}": root("openssl rand -hex 20").strip() for number in range(1, secrets)}
    home.env.update(others)
    extra = home.settings({"credentials": {"envVars": [{"name": name, "mode": "mask"} for name in others]}}, "flag")
    shell = sessions.shell(["credguard", "run", "--settings", extra.rename(extra.with_name(f"{len(sessions.shells)}.json")), "--"])
    return shell, shell.process.pid


def cpu_microseconds(pid):
    return int(pathlib.Path(f"/proc/{pid}/schedstat").read_text().split()[0]) / 1000 if pid else 0


def sample(shell, pid, options, load):
    """Returns the time, and the proxy's own CPU time, for one unit of the load."""
    units, arguments = load
    before = cpu_microseconds(pid)
    output = shell.allows(f"""start=$EPOCHREALTIME at_once={"--parallel-immediate" if "--http1.1" in options else ""}
        curl --no-progress-meter --fail --fail-early {options} {arguments} >/dev/null
        echo $start $EPOCHREALTIME""")
    start, end = map(float, output.split())
    return (end - start) * 1e6 / units, (cpu_microseconds(pid) - before) / units


def compare(title, ways, loads):
    rounds = [{(way, load): sample(*ways[way], LOADS[load]) for load in loads for way in ways} for _ in range(5)]
    for column, (heading, names) in enumerate([(f"{title}, microseconds", ways), ("The proxy's own CPU time", list(ways)[1:])]):
        print_table(heading, loads, {
            way: [statistics.median(samples[way, load][column] for samples in rounds) for load in loads] for way in names})


def measure(home, version="1.1"):
    with servers(home) as (sessions, haproxy):
        plain, protocol = sessions.shell(), f"--http{version}"
        ways = {
            "direct": (plain, None, f"{protocol} {TOKEN}"),
            "HAProxy": (plain, haproxy, f"{protocol} -H 'Authorization: Bearer sentinel' --connect-to ::127.0.0.1:844{version[0]}"),
            "credguard": (*guarded(home, sessions), f"{protocol} {TOKEN}"),
        }
        if version == "1.1":
            ways["credguard, 100 secrets"] = (*guarded(home, sessions, 100), f"{protocol} {TOKEN}")
        compare(f"Proxy over HTTP/{version}", ways, [load for load in LOADS if version == "1.1" or load != "new connection"])


def mebibytes(pid, field):
    return int(re.search(rf"{field}:\s*(\d+)", pathlib.Path(f"/proc/{pid}/status").read_text())[1]) / 1024


def measure_memory(home):
    holder = home.write("project/holder.py", HOLDER)
    loads = {
        "idle": "true",
        "after a request": f"curl -sS {TOKEN} https://api.github.com/",
        "1,000 connections": f"/usr/bin/python3 {holder} /",
        "1,000 over HTTP/2": f"ulimit -n 4096; h2load -c 1000 -n 2000 {TOKEN} https://api.github.com/ | grep '2000 2xx'",
        "1,000 stalled downloads": f"/usr/bin/python3 {holder} /big",
    }
    rows = {}
    with servers(home) as (sessions, _):
        for name, script in loads.items():
            shell, pid = guarded(home, sessions)
            shell.allows(script)
            rows[name] = [mebibytes(pid, "VmHWM")]
    print_table("The supervisor's peak resident memory", ["MiB"], rows)
