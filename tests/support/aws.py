"""A small S3 and STS that check Signature Version 4."""

import hashlib
import hmac
import re
import urllib.parse

from support.site import Site

ID, KEY, TOKEN = "AKIAMADEUP0FOR0TESTS", "made/Up+Key0For1The2Tests3Only4aBcDeFgHiJ", "MadeUp/Session+Token" * 10 + "=="
OTHER_ID, OTHER_KEY = "AKIAANOTHER0MADE0UP0", "an0ther/Made+Up1Key2For3The4Tests5aBcDeFg"
KEYS = {ID: KEY, OTHER_ID: OTHER_KEY}
PORT = 4443
objects = {}


class Aws(Site):
    def signer(self):
        claim = re.fullmatch(r"AWS4-HMAC-SHA256 Credential=(\w+)/(\S+), ?SignedHeaders=(\S+), ?Signature=(\w+)",
                             self.headers.get("Authorization", ""))
        if not claim or claim[1] not in KEYS or self.headers.get("X-Amz-Security-Token", TOKEN) != TOKEN:
            return None
        name, scope, names, signature = claim.groups()
        path, _, query = self.path.partition("?")
        pairs = sorted((urllib.parse.quote(key, ""), urllib.parse.quote(value, ""))
                       for key, value in urllib.parse.parse_qsl(query, keep_blank_values=True))
        digest = hashlib.sha256(self.body).hexdigest()
        stated = self.headers.get("X-Amz-Content-Sha256", digest)
        request = "\n".join([
            self.command, path if "/s3/" in scope else urllib.parse.quote(path), "&".join(map("=".join, pairs)),
            *(f"{field}:{' '.join(self.headers[field].split())}" for field in names.split(";")), "", names, stated])
        code = f"AWS4{KEYS[name]}".encode()
        for part in *scope.split("/"), "\n".join(["AWS4-HMAC-SHA256", self.headers["X-Amz-Date"], scope,
                                                   hashlib.sha256(request.encode()).hexdigest()]):
            code = hmac.digest(code, part.encode(), "sha256")
        return name if code.hex() == signature and (stated == digest or "UNSIGNED" in stated) else None

    def page(self):
        if not (name := self.signer()):
            self.reply(b"<Error><Code>SignatureDoesNotMatch</Code></Error>", 403)
        elif b"GetCallerIdentity" in self.body:
            self.reply(f"<GetCallerIdentityResponse><GetCallerIdentityResult><Account>{list(KEYS).index(name)}</Account>"
                       f"<UserId>{name}</UserId></GetCallerIdentityResult></GetCallerIdentityResponse>".encode())
        elif self.command == "PUT":
            objects[self.path] = self.body
            self.reply(b"")
        else:
            self.reply(objects.get(self.path, b"{}"), **{"Last-Modified": self.date_time_string()})
