"""A program in a real terminal, driven through tmux."""

import os
import pathlib
import select
import shlex
import signal
import time

TIMEOUT_SECONDS = 180


class Terminal:
    def __init__(self, home, command):
        self.home = home
        # A server of its own, as /tmp is shared with other test runs.
        home.env["TMUX_TMPDIR"] = str(home.path)
        home.bare(f"tmux new-session -d -x 160 -y 50 {shlex.quote(f'{command}; echo exited with $?; sleep 600')}")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        """Waits until the program has gone, since it writes to the home while it exits."""
        shell = pathlib.Path("/proc", self.home.bare("tmux display-message -p '#{pane_pid}'").strip())
        programs = [os.pidfd_open(int(pid)) for pid in (shell / "task" / shell.name / "children").read_text().split()]
        self.home.execute("tmux", "kill-server")
        for program in programs:
            if not select.select([program], [], [], 10)[0]:
                signal.pidfd_send_signal(program, signal.SIGKILL)
                select.select([program], [], [])
            os.close(program)

    def get_screen(self):
        return self.home.bare("tmux capture-pane -p").rstrip()

    def send_keys(self, *keys):
        self.home.bare(f"tmux send-keys {shlex.join(keys)}")

    def wait_for_text(self, text, timeout_seconds=TIMEOUT_SECONDS):
        """Returns the screen. The timeout only keeps a failure from hanging."""
        deadline = time.monotonic() + timeout_seconds
        while text not in (screen := self.get_screen()):
            if time.monotonic() > deadline or "exited with" in screen:
                raise AssertionError(f"expected {text!r} in:\n{screen}")
            time.sleep(0.2)
        return screen

    def submit_line(self, text):
        """Presses Enter only once the text shows, since agents take keys that arrive together for a paste."""
        self.send_keys("-l", text)
        self.wait_for_text(text)
        time.sleep(0.5)
        self.send_keys("Enter")
