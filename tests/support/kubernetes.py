"""An API server that serves one node's pods, and misbehaves when told to."""

import json
import pathlib
import queue
import urllib.parse
import uuid

from support.site import Site

PORT = 6443
ACCOUNT = pathlib.Path("/run/secrets/kubernetes.io/serviceaccount")
state = {"pods": [], "down": False}
changes = queue.Queue()


def pod(name, **labels):
    return {"metadata": {"uid": str(uuid.uuid4()), "name": name, "namespace": "team", "labels": labels, "resourceVersion": "7"},
            "spec": {"containers": [{"name": "main"}]}}


class Api(Site):
    def page(self):
        query = dict(urllib.parse.parse_qsl(self.path.partition("?")[2]))
        if state["down"] or self.token() != (ACCOUNT / "token").read_text():
            self.reply(b"{}", 503 if state["down"] else 401)
        elif "watch" in query:
            self.start(200, {"Transfer-Encoding": "chunked"})
            while change := changes.get():
                self.chunk(json.dumps(change).encode() + b"\n")
                if change["type"] == "ERROR":
                    return
            self.chunk(b"")
        else:  # a page for each pod
            at = int(query.get("continue", "/+0")[2:])
            more = f"/+{at + 1}" if at + 1 < len(state["pods"]) else ""
            self.reply(json.dumps({"metadata": {"resourceVersion": "5", "continue": more}, "items": state["pods"][at:at + 1]}).encode() + b"\n")
