"""Prints credguard's costs beside its peers'. docs/performance.md has the method."""

import functools
import pathlib
import subprocess
import sys

from bench import file_broker, fleet, opens, projects, proxy, reload, start_up, work
from support import machine
from support.home import Home

PARTS = {
    "start-up": start_up.measure,
    "attach": start_up.measure_attach,
    "commands": work.measure_commands,
    "projects": projects.measure,
    "file-broker": file_broker.measure,
    "proxy": proxy.measure,
    "http2": functools.partial(proxy.measure, version="2"),
    "memory": proxy.measure_memory,
    "reload": reload.measure,
    "reload-attach": functools.partial(reload.measure, backend="bpf"),
    "open": opens.measure,
    "scale": opens.measure_many,
    "fleet": fleet.measure,
}
# Each part runs in a process of its own: here, or in a guest with these options.
BENCHMARKS = {
    "start-up": [("start-up", None), ("attach", "--kernel 6.12 --count")],
    "work": [("commands", None), ("projects", None), ("file-broker", None)],
    "proxy": [("proxy", None), ("http2", None), ("memory", None)],
    "reload": [("reload", None), ("reload-attach", "--kernel 6.12")],
    "open": [("open", "--kernel 6.12 --count"), ("open", "--kernel 6.1 --count")],
    "fleet": [("fleet", "--kernel 6.12 --count")],
    "scale": [("scale", "--kernel 6.12 --count")],
}

match sys.argv[1:] or ["start-up", "work", "proxy", "reload", "open", "fleet"]:
    case ["--part", name]:
        if name == "projects":
            projects.download_packages()
        machine.enter(pathlib.Path("../build").resolve())
        with Home() as home:
            PARTS[name](home)
    case names if set(names) <= set(BENCHMARKS):
        for part, guest in (step for name in names for step in BENCHMARKS[name]):
            command = [sys.executable, "-B", "-m", "bench", "--part", part]
            subprocess.run(["guest/boot", *guest.split(), " ".join(command)] if guest else command, check=True)
    case _:
        sys.exit(f"the benchmarks are {', '.join(BENCHMARKS)}")
