"""Real agent CLIs, and a mock of their APIs that asks each to run one command."""

import ctypes
import functools
import json
import pathlib
import ssl

from support import internet
from support.home import SECRET
from support.machine import root
from support.site import Site

DIRECTORY = pathlib.Path("/var/cache/credguard-agents/node_modules/.bin")
PORT = 4471
COMMAND = "sh task.sh"
TOOL_RESULTS = [b'"tool_result"', b'_call_output"', b'"functionResponse"']
SHELL_TOOLS = [b'"name":"Bash"', b'"name":"exec_command"', b'"name":"exec"', b'"name":"run_shell_command"']
ACCOUNT_PAGES = {
    "/backend-api/wham/accounts/check": {"accounts": [
        {"id": "account", "workspace_backend_origin": "https://chatgpt.com", "account_routing_override": "NO_CONSTRAINT"}]},
    "/tokeninfo": {"expires_in": 3600, "scope": "openid"},
    "/v1internal:loadCodeAssist": {"currentTier": {"id": "standard-tier"}, "cloudaicompanionProject": "mock"},
}
# The providers' own names, which the tests resolve to the mock.
HOSTS = ["api.anthropic.com", "api.openai.com", "chatgpt.com", "generativelanguage.googleapis.com", "cloudcode-pa.googleapis.com", "oauth2.googleapis.com"]
ADDRESS = internet.MODEL_API_ADDRESS


class Api(Site):
    expected_token = SECRET

    def read_body(self):
        """Codex compresses its requests when it is signed in."""
        body = super().read_body()
        if self.headers["Content-Encoding"] != "zstd":
            return body
        output = ctypes.create_string_buffer(1 << 24)
        length = ctypes.CDLL("libzstd.so.1").ZSTD_decompress(output, ctypes.c_size_t(len(output)), body, ctypes.c_size_t(len(body)))
        return output.raw[:length]

    def events(self, events):
        self.reply("".join((f"event: {event['type']}\n" if "type" in event else "") + f"data: {json.dumps(event)}\n\n" for event in events).encode(),
                   **{"Content-Type": "text/event-stream"})

    def page(self):
        if self.expected_token not in (self.headers["X-Api-Key"], self.headers["X-Goog-Api-Key"], self.token()):
            return self.reply(b"{}", 401)
        # An agent also sends requests without tools, such as for a title.
        has_run = any(name in self.body for name in TOOL_RESULTS) or not any(name in self.body for name in SHELL_TOOLS)
        path = self.path.partition("?")[0]
        for ending, answer in {"/messages": self.claude, "/responses": self.codex, "GenerateContent": self.gemini}.items():
            if path.endswith(ending) and self.command == "POST":
                return answer(has_run)
        self.reply(json.dumps(ACCOUNT_PAGES.get(path, {})).encode(), 200 if path in ACCOUNT_PAGES else 404, **{"Content-Type": "application/json"})

    def claude(self, has_run):
        block, delta = ({"type": "text", "text": ""}, {"type": "text_delta", "text": "all done"}) if has_run else (
            {"type": "tool_use", "id": "toolu_1", "name": "Bash", "input": {}}, {"type": "input_json_delta", "partial_json": json.dumps({"command": COMMAND})})
        usage = {"input_tokens": 1, "output_tokens": 1}
        self.events([
            {"type": "message_start", "message": {"id": f"msg_{has_run}", "type": "message", "role": "assistant", "model": "mock", "content": [], "usage": usage}},
            {"type": "content_block_start", "index": 0, "content_block": block}, {"type": "content_block_delta", "index": 0, "delta": delta},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": "end_turn" if has_run else "tool_use"}, "usage": usage}, {"type": "message_stop"}])

    def codex(self, has_run):
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "all done"}]} if has_run else {
            "type": "function_call", "call_id": "1", "name": "exec_command", "arguments": json.dumps({"cmd": COMMAND})}
        if not has_run and b'"name":"exec"' in self.body:  # newer models call tools from JavaScript
            item = {"type": "custom_tool_call", "call_id": "1", "name": "exec", "input": f"text(await tools.exec_command({item['arguments']}))"}
        self.events([{"type": "response.output_item.done", "item": item}, {"type": "response.completed", "response": {"id": "1"}}])

    def gemini(self, has_run):
        part = {"text": "all done"} if has_run else {"functionCall": {"name": "run_shell_command", "args": {"command": COMMAND}}}
        answer = {"candidates": [{"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}]}
        self.events([{"response": answer} if "v1internal" in self.path else answer])


@functools.cache
def start_api(hosts):
    """Serves the mock under the providers' names in the test network, and on localhost. Returns the class to set `expected_token` on."""
    root(f"""
        ip -n far address add {ADDRESS}/24 dev far
        echo {ADDRESS} {" ".join(HOSTS)} >>/etc/hosts
        openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -keyout api.key -out api.pem -subj /CN=api -CA ca.pem -CAkey ca.key \\
            -addext basicConstraints=CA:FALSE -addext subjectAltName={",".join(f"DNS:{name}" for name in HOSTS)}""", cwd=internet.FILES)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(internet.FILES / "api.pem", internet.FILES / "api.key")
    with internet.far_side():
        hosts.serve(ADDRESS, 443, Api, tls)
    hosts.serve("127.0.0.1", PORT, Api, hosts.tls)
    return Api
