"""What file calls cost when PID 1 makes them."""

import json

from bench.table import print_table
from support.home import SECRET, Home

# Prints microseconds for each call, and how many of 100,000 opens a 1 kHz timer interrupts.
CALLS = """
import ctypes, errno, json, os, signal, time
libc = ctypes.CDLL(None, use_errno=True)
def measure(call, count=20000):
    start = time.perf_counter()
    for _ in range(count):
        call()
    return (time.perf_counter() - start) / count * 1e6
os.makedirs("a/b", exist_ok=True)
open("a/b/file", "w").close()
def create_and_unlink():
    os.close(os.open("a/b/new", os.O_WRONLY | os.O_CREAT))
    os.unlink("a/b/new")
def is_open_interrupted():
    descriptor = libc.open(b"a/b/file", os.O_WRONLY)
    return ctypes.get_errno() == errno.EINTR if descriptor < 0 else bool(os.close(descriptor))
costs = [measure(lambda: os.close(os.open("a/b/file", os.O_RDONLY))), measure(create_and_unlink)]
signal.signal(signal.SIGALRM, lambda *_: None)
signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
costs.append(sum(is_open_interrupted() for _ in range(100000)))
signal.setitimer(signal.ITIMER_REAL, 0)
print(json.dumps(costs))
"""


def measure(home: Home) -> None:
    def run_calls(launcher: str) -> list[float]:
        return json.loads(home.bare(f"{launcher} /usr/bin/python3 calls.py"))

    home.write("project/calls.py", CALLS)
    home.bare("git init -q")
    rows = {"outside": run_calls(""), "run": run_calls("credguard run --")}
    rows["run --profile codex"] = run_calls("credguard run --profile codex --")
    rows["the same, in bubblewrap"] = run_calls("credguard run --profile codex -- bwrap --dev-bind / /")
    home.bare(f"git remote add origin https://me:{SECRET}@example.com/")
    rows["run, with a secret in .git/config"] = run_calls("credguard run --")
    print_table("File calls", ["open, us", "create and unlink, us", "EINTR in 100,000"], rows)
