"""How long `bash -c true` takes."""

import json
import resource
import statistics
import tempfile

from bench.fleet import nanoseconds
from bench.table import print_table
from support.home import EXAMPLE, SECRET, denying
from support.machine import root
from support.sessions import CGROUPS, Sessions

BUBBLEWRAP = "bwrap --unshare-all --ro-bind / / --dev /dev --proc /proc --tmpfs /tmp --bind . {} --"


def milliseconds(home, launcher, runs=100, command="bash -c true"):
    home.bare(f"hyperfine -N --warmup 3 --runs {runs} --export-json ~/times '{launcher} {command}'")
    return json.loads((home.path / "times").read_text())["results"][0]["median"] * 1000


def stock(home):
    for name in ".ssh/id", ".ssh/known_hosts", ".aws/credentials", ".config/gh/hosts.yml", ".bashrc", ".profile":
        home.write(name)
    home.bare("git init -q")
    home.settings(EXAMPLE)


def measure(home):
    stock(home)
    times = {"no sandbox": milliseconds(home, ""), "bubblewrap": milliseconds(home, BUBBLEWRAP.format(home.project))}
    times["run, default preset"] = milliseconds(home, "credguard run")
    home.env["GH_TOKEN"] = SECRET
    times["run, with a mask"] = milliseconds(home, "credguard run")
    with tempfile.TemporaryDirectory(dir="/var/lib") as disk:
        root(f"cp -a {home.path}/. {disk}; mount --bind {disk} {home.path}")
        times["run, with a mask, on disk"] = milliseconds(home, "credguard run")
        root(f"umount {home.path}")
    home.settings(denying("**/.env"), "project")
    times["run, ** in an empty project"] = milliseconds(home, "credguard run")
    home.bare("for i in {1..300}; do mkdir -p $i/{1..50}; touch $i/{1..50}/{1..20}; done")
    times["find, over 300,000 files"] = milliseconds(home, "find -name .env", 10, command="")
    times["run, ** over 300,000 files"] = milliseconds(home, "credguard run", 10)
    print_table("Start-up", ["ms", "x bubblewrap"], {name: [each, each / times["bubblewrap"]] for name, each in times.items()})
    for count in 1_000, 10_000:
        home.settings(denying(*(f"~/stores/{number % 100}/{number}" for number in range(count))), "project")
        print_table(f"Start-up with {count:,} rules", ["ms"], {"run": [milliseconds(home, "credguard run", 10)]})


def children_seconds():
    return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def measure_attach(home):
    """Under `guest/boot --count`, a nanosecond of processor time is an instruction."""
    stock(home)
    sessions = Sessions(home, "bpf")
    sessions.attach()
    rows = {}
    for name, settings in {"files only": denying("~/.aws"), "with a proxy": EXAMPLE}.items():
        home.settings(settings)
        costs = []
        for _ in range(5):
            cgroup, start = sessions.cgroup(), children_seconds()
            sessions.attach(cgroup)
            proxy = [int(path.read_text()) for path in CGROUPS.glob(f"credguard-proxy-{cgroup.stat().st_ino}-*/cgroup.procs")]
            costs.append(1000 * (children_seconds() - start) + sum(map(nanoseconds, proxy)) / 1e6)
        rows[name] = [statistics.median(costs)]
    print_table("attach, once the programs are loaded", ["million instructions"], rows)
