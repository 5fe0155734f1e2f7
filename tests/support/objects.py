"""An object store that serves byte ranges. Query parameters select non-standard behaviour."""

import base64
import ctypes
import gzip
import hashlib
import re
import urllib.parse

from support.aws import Aws

PORT = 4444
objects = {}


def compress(coding, data):
    if coding == "gzip":
        return gzip.compress(data, 1)
    capacity = len(data) + len(data) // 8 + 1024
    output, size = ctypes.create_string_buffer(capacity), ctypes.c_size_t(capacity)
    if coding == "br":
        library = ctypes.CDLL("libbrotlienc.so.1")
        assert library.BrotliEncoderCompress(2, 22, 0, ctypes.c_size_t(len(data)), data, ctypes.byref(size), output)
        return output.raw[:size.value]
    length = ctypes.CDLL("libzstd.so.1").ZSTD_compress(output, size, data, ctypes.c_size_t(len(data)), 1)
    return output.raw[:length]


def store_object(path, body, coding=None):
    headers = {"ETag": f'"{hashlib.md5(body).hexdigest()}"', "Last-Modified": "Mon, 05 Jan 2026 00:00:00 GMT"}
    objects[path] = body, headers | ({"Content-Encoding": coding} if coding else {})


class ObjectStore(Aws):
    def page(self):
        url = urllib.parse.urlsplit(self.path)
        options = dict(urllib.parse.parse_qsl(url.query, keep_blank_values=True))
        if self.headers.get("Authorization", "").startswith("AWS4") and not self.signer():
            return self.reply(b"<Error><Code>SignatureDoesNotMatch</Code></Error>", 403)
        if self.command == "PUT":
            store_object(url.path, self.body, self.headers["Content-Encoding"])
            return self.reply(b"")
        body, headers = objects[url.path]
        requested = options.get("range") or self.headers["x-ms-range"] or self.headers["Range"]
        if not requested or "ignore" in options or self.headers["If-Range"] not in (None, headers["ETag"]):
            return self.reply(body, **headers)
        if requested.startswith("items"):
            return self.reply(b"[1, 2]", 206, **{"Content-Range": "items 0-1/9"})
        spans = [self.resolve_span(*span, len(body)) for span in re.findall(r"(\d*)-(\d*)", requested)]
        if len(spans) > 1:
            parts = b"".join(b"--part\r\n\r\n%s\r\n" % body[start:end] for start, end in spans)
            return self.reply(parts, 206, **{"Content-Type": "multipart/byteranges; boundary=part"})
        self.reply_with_span(body, headers, *spans[0], options)

    @staticmethod
    def resolve_span(first, last, length):
        if not first:
            return max(length - int(last), 0), length
        return int(first), min(int(last or length) + 1, length)

    def reply_with_span(self, body, headers, start, end, options):
        if start >= len(body):
            return self.reply(b"", 416, **{"Content-Range": f"bytes */{len(body)}"})
        start, end = max(start, int(options.get("start", 0))), min(end, int(options.get("end", end)))
        headers = headers | {"Content-Range": f"bytes {start}-{end - 1}/{options.get('length', len(body))}",
                             "Content-MD5": base64.b64encode(hashlib.md5(body[start:end]).digest()).decode()}
        if "partNumber" in options:
            headers["x-amz-mp-parts-count"] = 2
        if "truncate" not in options:
            return self.reply(body[start:end], int(options.get("status", 206)), **headers)
        self.start(206, headers | {"Transfer-Encoding": "chunked"})
        self.chunk(body[start:int(options["truncate"])])
        self.chunk(b"")
