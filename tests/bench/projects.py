"""Real work in and out of `run`, with and without brokered reads."""

import json
import pathlib
import shutil
import subprocess
import tempfile

from bench.start_up import stock
from bench.table import print_table
from bench.work import TOP, seconds
from support.home import Home
from support.machine import USER, root

NPM_DIRECTORY = TOP / "build/bench-npm"
NPM_PACKAGES = ["jest", "eslint", "webpack", "express", "mocha", "nodemon", "rimraf", "prettier", "yargs", "concurrently"]
BUILD = """cd $(mktemp -dp .); for file in $(find ../user/{base,policy} -name "*.c"); do
    gcc -O2 -D_GNU_SOURCE --embed-dir=.. -I.. -I../user -c $file; done; ar rc all.a *.o"""
INSTALL = "npm ci --offline --ignore-scripts --no-audit --no-fund --cache cache"


def download_packages() -> None:
    """Runs before the benchmark leaves the machine's network."""
    if (NPM_DIRECTORY / "package-lock.json").exists():
        return
    NPM_DIRECTORY.mkdir(exist_ok=True)
    subprocess.run(["npm", "install", "--prefix", ".", "--ignore-scripts", "--no-audit", "--cache", "cache",
                    "--omit-lockfile-registry-resolved=false", *NPM_PACKAGES],
                   cwd=NPM_DIRECTORY, check=True)


def compare_launchers(home: Home, script: str, round_count: int, preparation: str = "true") -> list[float]:
    """Returns the best time outside, and the ratios of the best times inside to it."""
    brokered = home.write("brokered.json", json.dumps({"sandbox": {"filesystem": {"denyRead": ["**/.env.secret"]}}}))
    launchers: list[list[str | pathlib.Path]] = [[], ["credguard", "run"], ["credguard", "run", "--settings", brokered]]

    def time_script(launcher: list[str | pathlib.Path]) -> float:
        home.bare(preparation)
        return seconds(home, *launcher, "bash", "-ec", script, statuses=[0])

    outside, *inside = map(min, zip(*([time_script(launcher) for launcher in launchers] for _ in range(round_count))))
    return [1000 * outside, *(100 * time / outside for time in inside)]


def measure(home: Home) -> None:
    stock(home)
    with tempfile.TemporaryDirectory(dir="/var/lib") as disk:
        root(f"cp -a {home.path}/. {disk}; mount --bind {disk} {home.path}")
        for name in "user", "bpf", "policy":
            shutil.copytree(TOP / name, home.project / name)
        root(f"cp -a {NPM_DIRECTORY}/. {home.project}; chown -R {USER}: {home.project}")
        package_count = len(json.loads((NPM_DIRECTORY / "package-lock.json").read_text())["packages"]) - 1
        file_count = int(home.bare("find node_modules -type f | wc -l"))
        rows = {
            "a C build": compare_launchers(home, BUILD, 5),
            f"npm ci, {package_count} packages": compare_launchers(home, INSTALL, 5, "rm -rf node_modules; sync"),
            f"ripgrep, {file_count:,} files": compare_launchers(home, "rg -uuc function node_modules", 9),
        }
        root(f"umount {home.path}")
    print_table("Work on disk", ["outside, ms", "run, %", "with brokered reads, %"], rows)
