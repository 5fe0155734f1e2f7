"""What a guard adds to one open and close. Under `guest/boot --count`, a nanosecond is an instruction."""

import hashlib
import json
import pathlib
import platform
import re
import time

from bench.table import print_table
from support.home import denying
from support.machine import libc, root
from support.sessions import Sessions

FILE = "project/packages/server/src/handlers/index.js"  # eight directories deep, with the home's three
GLOBS = ["**/.env", "**/.env.*", "**/*.pem", "**/id_rsa*"]


def rules(count, first=0):
    names = (hashlib.sha256(str(number).encode()).hexdigest() for number in range(first, first + count))
    return denying(*GLOBS, *(f"~/{name[:2]}/{name[2:6 + int(name[-1], 16)]}" for name in names))


def kernel_kib():
    """The maps, and the programs both as verified and as compiled. 6.1 counts a hash map as if it were
    full, and a ring buffer as nothing."""
    maps = json.loads(root("bpftool -j map show"))
    programs = json.loads(root("bpftool -j prog show"))
    rings = sum(entry["max_entries"] for entry in maps if entry["type"] == "ringbuf" and not entry["bytes_memlock"])
    return (rings + sum(entry["bytes_memlock"] + entry.get("bytes_xlated", 0) + entry.get("bytes_jited", 0)
                        for entry in maps + programs)) / 1024


def cost(run, command):
    """The daemon shares the one processor, so it gets to finish first."""
    used = None
    while used != (used := pathlib.Path("/sys/fs/cgroup/credguard-daemon/cpu.stat").read_text()):
        time.sleep(0.3)
    return int(run(command))


def report(costs, bare):
    print_table(f"One open and close on Linux {platform.release()}, where a bare one is {bare:,} instructions",
                ["added"], {name: [cost - bare] for name, cost in costs.items()})


def measure(home):
    command = f"open-cost {home.write(FILE)}"
    bare = int(home.bare(command))
    costs = {"Landlock": int(home.bare(f"{command} {home.path}"))}
    watch = libc.inotify_init()
    libc.inotify_add_watch(watch, bytes(home.path), 0x100)  # IN_CREATE
    costs["any inotify watch, such as the daemon's"] = int(home.bare(command))
    with Sessions(home, "bpf") as sessions:
        sessions.start(rules(20))
        memory = kernel_kib()
        costs["not guarded"] = cost(home.bare, command)
        for name, policy in {
            "1,000 rules": rules(1000),
            "10,000 rules": rules(10000),
            "allowed inside a denied home": {"filesystem": {"denyRead": ["~"], "allowRead": ["."]}},
        }.items():
            extra = home.write(f"{name}.json", json.dumps({"sandbox": policy}))
            costs[f"guarded, {name}"] = cost(sessions.start(None, "--settings", extra).allows, command)
    report(costs, bare)
    print(f"\n  Kernel memory with one ordinary policy: {memory:,.0f} KiB")


def measure_many(home):
    """1,000 sessions, each with ten rules of its own."""
    command = f"open-cost {home.write(FILE)}"
    bare = int(home.bare(command))
    sessions = Sessions(home, "bpf")
    for number in range(1000):
        extra = home.write(f"settings/{number}.json", json.dumps({"sandbox": rules(10, 10 * number)}))
        cgroup = sessions.attach(None, "--settings", extra)
    report({"not guarded, 1,000 sessions": cost(home.bare, command),
            "guarded, 1,000 sessions": cost(sessions.shell(cgroup=cgroup).allows, command)}, bare)
    daemon = pathlib.Path("/sys/fs/cgroup/credguard-daemon/cgroup.procs").read_text().split()[0]
    print("\n  The daemon's memory:", re.search(r"VmRSS:\s*(.*)", pathlib.Path(f"/proc/{daemon}/status").read_text())[1])
