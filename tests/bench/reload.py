"""From saving a settings file to the first refusal."""

import statistics
import time

from bench.table import print_table
from support.home import denying
from support.sessions import Sessions


def milliseconds(home, shell, number):
    path = home.write(f"token{number}")
    shell.soon_allows(f": <{path}")
    start = time.monotonic()
    home.settings(denying(path))
    shell.allows(f"while : <{path}; do read -t 0.002 <> <(:) || true; done")
    return (time.monotonic() - start) * 1000


def measure(home, backend="ns"):
    home.allow_reads()
    with Sessions(home, backend) as sessions:
        shell = sessions.start({})
        times = [milliseconds(home, shell, number) for number in range(9)]
    print_table("A change of settings takes effect", ["median ms", "slowest"], {
        "run" if backend == "ns" else "attach, under emulation": [statistics.median(times), max(times)]})
