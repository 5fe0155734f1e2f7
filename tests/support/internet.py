"""A second network namespace, where one real TLS server plays several hosts."""

import contextlib
import http.server
import pathlib
import socket
import socketserver
import ssl
import subprocess
import sys
import threading

from support import aws
from support.machine import CLONE_NEWNET, PATH, call, eventually, libc, root
from support.site import Site

ADDRESS, ADDRESS6 = "203.0.113.2", "2001:db8::2"
# Added on demand, and kept for the rest of the run, so each user needs its own: the mock of the model APIs,
# the mock of AWS's hosts, and the source address of the upstream proxies.
MODEL_API_ADDRESS, AWS_ADDRESS, PROXY_SOURCE_ADDRESS = "203.0.113.3", "203.0.113.4", "203.0.113.5"
CERTIFIED = ["api.github.com", "uploads.github.com", "packages.example.com", "unlisted.example.net", "localhost"]
UNCERTIFIED, ONLY_IN_DNS = "impostor.github.com", "dns.github.com"
ECHO_PORT, BANNER_PORT, CLOSED_PORT = 7, 22, 9
BOTH_PORT, HTTP2_PORT = 4431, 4432  # the site again, behind a server with HTTP/2 too, and with only that
GRPC_PORT, GRPC_PLAIN_PORT, WEBSOCKET_PORT, SSH_PORT = 4451, 4452, 4453, 2222
FILES = pathlib.Path("/run/internet")


@contextlib.contextmanager
def far_side():
    """Sockets that this thread makes meanwhile belong to the other namespace."""
    with open("/proc/thread-self/ns/net") as near, open("/run/netns/far") as far:
        call(libc.setns(far.fileno(), CLONE_NEWNET))
        try:
            yield
        finally:
            call(libc.setns(near.fileno(), CLONE_NEWNET))


def build_network():
    FILES.mkdir()
    names = ",".join(f"DNS:{name}" for name in CERTIFIED)
    root(f"""
        ip netns add far
        ip link add near type veth peer name far netns far
        ip address add 203.0.113.1/24 dev near && ip link set near up
        ip -n far address add {ADDRESS}/24 dev far && ip -n far link set far up && ip -n far link set lo up
        ip address add 2001:db8::1/64 dev near nodad && ip -n far address add {ADDRESS6}/64 dev far nodad
        echo {ADDRESS6} six.github.com >>/etc/hosts
        echo {ADDRESS} {" ".join(CERTIFIED[:-1])} {UNCERTIFIED} >>/etc/hosts
        echo 127.0.0.1 inward.github.com >>/etc/hosts
        key='-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes'
        openssl req -x509 $key -keyout ca.key -out ca.pem -subj '/CN=Test CA' -addext keyUsage=keyCertSign
        openssl req -x509 $key -keyout site.key -out site.pem -subj /CN=site -CA ca.pem -CAkey ca.key \\
            -addext basicConstraints=CA:FALSE -addext subjectAltName={names},DNS:six.github.com,DNS:{ONLY_IN_DNS},IP:{ADDRESS},IP:{ADDRESS6}""", cwd=FILES)


class Server(http.server.ThreadingHTTPServer):
    request_queue_size = 1024
    tls = None

    def __init__(self, address, handler):
        self.address_family = socket.AF_INET6 if ":" in address[0] else socket.AF_INET
        super().__init__(address, handler)

    def server_bind(self):
        socketserver.TCPServer.server_bind(self)  # the base class would look its own name up

    def finish_request(self, request, address):
        request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        with contextlib.suppress(OSError), self.tls.wrap_socket(request, server_side=True) if self.tls else request as peer:
            super().finish_request(peer, address)


class Echo(socketserver.BaseRequestHandler):
    def handle(self):
        if self.server.server_address[1] == BANNER_PORT:
            self.request.sendall(b"SSH-2.0-banner\n")
        while data := self.request.recv(1 << 16):
            self.request.sendall(data)


class Internet:
    def __init__(self):
        build_network()
        self.authority = FILES / "ca.pem"
        self.requests = []
        self.programs = {}
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        self.tls.load_cert_chain(FILES / "site.pem", FILES / "site.key")
        with far_side():
            self.serve(ADDRESS, 443, Site, self.tls)
            self.serve(ADDRESS, 8443, Site, self.tls)
            self.serve(ADDRESS6, 443, Site, self.tls)
            self.serve(ADDRESS, aws.PORT, aws.Aws, self.tls)
            self.serve(ADDRESS, 80, Site)
            self.serve(ADDRESS, ECHO_PORT, Echo)
            self.serve(ADDRESS, BANNER_PORT, Echo)
        self.serve("0.0.0.0", 8080, Site)

    def serve(self, address, port, handler, tls=None):
        server = Server((address, port), handler)
        server.tls, server.requests = tls, self.requests
        threading.Thread(target=server.serve_forever, daemon=True).start()

    def start(self, port, *command, far=True):
        """Starts a server for the rest of the run, unless it has been."""
        if port not in self.programs:
            self.programs[port] = subprocess.Popen([*(["nsenter", "--net=/run/netns/far"] if far else []), *map(str, command)],
                                                   stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL, env={"PATH": PATH})
            eventually(lambda: root(f"ss {'-N far' if far else ''} -Hltn sport = {port}"), 120)

    def start_http2(self):
        for port, protocols in (BOTH_PORT, "h2,http/1.1"), (HTTP2_PORT, "h2"):
            self.start(port, "nghttpx", "--conf=/dev/null", "--single-process", "--no-ocsp", "--no-location-rewrite",
                       "--frontend-max-requests=500", f"--npn-list={protocols}", f"-f{ADDRESS},{port}", f"-b{ADDRESS},80",
                       FILES / "site.key", FILES / "site.pem")

    def start_dns(self):
        self.start(53, "dnsmasq", "--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts", "--local=/#/",
                   f"--host-record={ONLY_IN_DNS},dns.example.net,{ADDRESS}", far=False)

    def start_services(self):
        self.start(WEBSOCKET_PORT, sys.executable, "-B", "-m", "support.services")

    def close(self):
        for program in self.programs.values():
            program.kill()
            program.wait()

    @property
    def last(self):
        return self.requests[-1]

    def saw(self, text):
        return any(text in f"{seen.path}{seen.headers}{seen.body}" for seen in self.requests)
