"""A connection that waits for its admission does not block the session's other calls."""

import os
import signal

from support.home import EXAMPLE
from support.sessions import Shell

# Starts a TCP connection on a thread, waits until that thread is blocked in connect(), and then uses a Unix socket.
CLIENT = r"""
import pathlib, socket, threading, time
thread = threading.Thread(target=lambda: socket.socket().connect_ex(("203.0.113.9", 443)), daemon=True)
thread.start()
while not pathlib.Path(f"/proc/self/task/{thread.native_id}/syscall").read_text().startswith("42 "):
    time.sleep(0.01)
time.sleep(0.2)
server, client = socket.socket(socket.AF_UNIX), socket.socket(socket.AF_UNIX)
server.bind("/tmp/own.socket")
server.listen()
client.connect("/tmp/own.socket")
print("TCP is waiting" if thread.is_alive() else "TCP has finished")
"""


def test_unix_socket_connects_while_an_admission_is_pending(home):
    home.settings(EXAMPLE)
    (home.project / "client.py").write_text(CLIENT)
    shell = Shell(home, ["credguard", "run", "--"])
    os.kill(shell.process.pid, signal.SIGSTOP)
    try:
        assert shell.allows("timeout -s KILL 30 /usr/bin/python3 client.py") == "TCP is waiting\n"
    finally:
        os.kill(shell.process.pid, signal.SIGCONT)
        shell.close()
