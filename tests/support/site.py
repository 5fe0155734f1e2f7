"""What the test hosts answer. The first component of the path chooses a method of Site."""

import base64
import gzip
import hashlib
import http.server
import json
import os
import random
import subprocess
import threading
import time
import types
import urllib.parse
import zlib

from support.home import SECRET

BIG = random.Random(1).randbytes(20 << 20)
TEXT = base64.encodebytes(BIG[:300000])
STORED = gzip.compress(TEXT)
REPOSITORIES = "/run/internet/git"
released = threading.Event()


class Site(http.server.BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def log_message(self, *_):
        pass

    def read_body(self):
        if self.headers["Transfer-Encoding"] != "chunked":
            return self.rfile.read(int(self.headers.get("Content-Length", 0)))
        pieces = []
        while size := int(self.rfile.readline(), 16):
            pieces.append(self.rfile.read(size))
            self.rfile.readline()
        while line := self.rfile.readline().strip():
            self.headers.add_header(*line.decode().split(": ", 1))
        return b"".join(pieces)

    def answer(self):
        self.body = self.read_body()
        self.server.requests.append(types.SimpleNamespace(
            method=self.command, path=self.path, headers=self.headers, body=self.body, peer=self.client_address))
        self.page()

    def page(self):
        name = urllib.parse.urlsplit(self.path).path.split("/")[1]
        getattr(self, f"page_{name}", self.page_other)()

    do_GET = do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = answer

    def start(self, status, headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def reply(self, body, status=200, **headers):
        self.start(status, {"Content-Length": len(body), **headers})
        if self.command != "HEAD":
            self.wfile.write(body)

    def chunk(self, data, trailers=b""):
        self.wfile.write(b"%x\r\n%s%s\r\n" % (len(data), data, trailers))

    def token(self):
        scheme, _, value = self.headers.get("Authorization", "").partition(" ")
        return base64.b64decode(value).decode().partition(":")[2] if scheme == "Basic" else value

    def page_other(self):
        self.reply(b"hello\n")

    def page_user(self):
        known = self.token() == SECRET
        self.reply(json.dumps({"login": "octo"} if known else {"message": "Bad credentials"}).encode(),
                   200 if known else 401, **{"Content-Type": "application/json"})

    def page_digest(self):
        self.reply(hashlib.sha256(self.body).hexdigest().encode())

    def page_big(self):
        self.reply(BIG)

    def page_endless(self):
        seen = self.server.requests[-1]
        self.start(200, {"Connection": "close"})
        for seen.mebibytes in range(1, 1000):
            self.wfile.write(BIG[:1 << 20])

    def page_unframed(self):
        self.start(200, {"Connection": "close"})
        self.wfile.write(BIG)

    def page_cut(self):
        self.start(200, {"Content-Length": 100})
        self.wfile.write(b"short")
        time.sleep(0.2)
        self.close_connection = True

    def page_drop(self):
        self.close_connection = True

    def page_echo(self):
        sent = self.headers["Authorization"]
        self.reply(f"you sent {sent} to {self.path}".encode(), 302, Location=f"/next?was={sent.split()[1]}")

    def page_trickle(self):
        sent = self.headers["Authorization"].encode()
        self.start(200, {"Transfer-Encoding": "chunked"})
        for byte in sent:
            self.chunk(bytes([byte]))
            time.sleep(0.002)
        self.chunk(b"", b"X-Was: " + sent + b"\r\n")

    def page_coded(self):
        """Compresses its echo in the way that the query names, asked or not."""
        coding = self.path.partition("?")[2]
        text = TEXT + self.headers["Authorization"].encode() + TEXT
        body = {"gzip": gzip.compress, "deflate": zlib.compress}.get(coding, bytes.swapcase)(text)
        self.reply(body, **{"Content-Encoding": coding})

    def page_stored(self):
        self.reply(STORED, **{"Content-Encoding": "gzip"})

    def page_mirror(self):
        self.reply(self.body + self.headers["Authorization"].encode())

    def page_empty(self):
        self.reply(b"")

    def page_package(self):
        if self.token() != SECRET:
            return self.reply(b"", 401)
        self.reply(json.dumps({"name": "package", "dist-tags": {"latest": "1.2.3"},
                               "versions": {"1.2.3": {"name": "package", "version": "1.2.3"}}}).encode())

    def page_events(self):
        """Sends its second event only once the client shows that it has the first."""
        released.clear()
        packer = zlib.compressobj(wbits=31) if "gzip" in self.path else None
        self.start(200, {"Transfer-Encoding": "chunked", "Content-Type": "text/event-stream",
                         "Content-Encoding": "gzip" if packer else "identity"})

        def send(event, flush):
            self.chunk(packer.compress(event) + packer.flush(flush) if packer else event)

        send(self.body or b"data: first\n\n", zlib.Z_SYNC_FLUSH)
        send(b"data: second\n\n" if released.wait(30) else b"data: held back\n\n", zlib.Z_FINISH)
        self.chunk(b"")

    def page_release(self):
        released.set()
        self.reply(b"")

    def page_git(self):
        if self.token() != SECRET:
            return self.reply(b"", 401, **{"WWW-Authenticate": 'Basic realm="git"'})
        url = urllib.parse.urlsplit(self.path)
        output = subprocess.run(["git", "http-backend"], input=self.body, capture_output=True, env={
            "PATH": os.defpath, "GIT_PROJECT_ROOT": REPOSITORIES, "GIT_HTTP_EXPORT_ALL": "1", "REMOTE_USER": "octo",
            "REQUEST_METHOD": self.command, "PATH_INFO": url.path.removeprefix("/git"), "QUERY_STRING": url.query,
            "CONTENT_TYPE": self.headers.get("Content-Type", ""),
            "HTTP_CONTENT_ENCODING": self.headers.get("Content-Encoding", "")}).stdout
        head, _, body = output.partition(b"\r\n\r\n")
        self.reply(body, **dict(line.split(": ", 1) for line in head.decode().split("\r\n")))
