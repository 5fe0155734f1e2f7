"""The commands that only report."""

import json
import pathlib
import statistics
import time

from bench.start_up import stock
from bench.table import print_table
from support.home import SECRET

TOP = pathlib.Path(__file__).resolve().parents[2]


def seconds(home, *command, statuses=(0, 1)):
    start = time.perf_counter()
    done = home.execute(*command, timeout=600)
    assert done.returncode in statuses, done.stderr
    return time.perf_counter() - start


def measure_commands(home):
    stock(home)
    home.env["GH_TOKEN"] = SECRET
    home.write("events", "".join(json.dumps({"time": "t", "session": "s", "action": "audit", "kind": "net", "rule": "r",
                                             "target": f"h{number % 500}.example.com:443"}) + "\n" for number in range(100_000)))
    home.bare("mkdir -p src/{1..200} node_modules/{1..2000}/lib; touch src/{1..200}/{1..10}.c; echo A_TOKEN=made-up-value >.env")
    commands = ["doctor", "init", "policy", "explain --read .env", "run --profile claude --profile github true", f"suggest --events {home.path}/events"]
    print_table("Commands", ["ms"], {command.partition(" /")[0]: [1000 * statistics.median(seconds(home, "credguard", *command.split()) for _ in range(15))]
                                     for command in commands})
