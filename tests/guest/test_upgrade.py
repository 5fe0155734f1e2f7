"""A daemon without a config replaces the programs of another build."""

import pathlib
import subprocess

from support.home import denying
from support.machine import PATH, eventually
from support.sessions import kill_daemon

PINS = pathlib.Path("/sys/fs/bpf/credguard/v1")


def test_restarted_daemon_adds_missing_hooks_without_a_gap(home, sessions):
    home.write("token")
    shell = sessions.start(denying("~/token"))
    kill_daemon()
    [programs] = PINS.glob("programs-*")
    (programs / "on_file_ioctl").unlink()
    previous_programs = programs.rename(PINS / "programs-earlier")
    with shell.spinning_on("~/token"), subprocess.Popen(["credguard", "daemon"], env={"PATH": PATH}) as daemon:
        try:
            eventually(lambda: not previous_programs.exists(), 240)
        finally:
            daemon.terminate()
    assert (programs / "on_file_ioctl").exists()
    shell.refuses("cat ~/token")
