"""A connect() that the broker makes behaves as the process's own does."""

import pytest

PRELUDE = """
import os, signal, socket, struct, threading, time

def listen(address, backlog):
    server = socket.socket(socket.AF_UNIX)
    server.bind(address)
    server.listen(backlog)
    return server

def connect(address):
    client = socket.socket(socket.AF_UNIX)
    client.connect(address)
    return client

def wait_until_blocked(thread_id):
    while open(f"/proc/self/task/{thread_id}/stat").read().rsplit(")")[-1].split()[0] not in "SD":
        time.sleep(0.001)
"""

MANY_CLIENTS = """
slow_server, other_server = listen("slow", 0), listen("other", 1)
clients = []
threads = [threading.Thread(target=lambda: clients.append(connect("slow"))) for _ in range(401)]
for thread in threads:
    thread.start()
connect("other")
print("connected while blocked:", 401 - len(clients) >= 400)
for thread in threads:
    slow_server.accept()
for thread in threads:
    thread.join()
print(len(clients))
"""

INTERRUPTED_CLIENT = """
def interrupt(*_):
    raise KeyboardInterrupt

def send_signal(thread_id):
    wait_until_blocked(thread_id)
    time.sleep(0.05)
    os.kill(os.getpid(), signal.SIGUSR1)

server, first_client = listen("slow", 0), connect("slow")
signal.signal(signal.SIGUSR1, interrupt)
try:
    threading.Thread(target=send_signal, args=[threading.get_native_id()]).start()
    connect("slow")
except KeyboardInterrupt:
    print("interrupted")
"""

TIMER_SIGNALS = """
server = socket.create_server(("127.0.0.1", 0))
signal.signal(signal.SIGALRM, lambda *_: None)
signal.siginterrupt(signal.SIGALRM, False)
signal.setitimer(signal.ITIMER_REAL, 0.001, 0.001)
received = 0
for _ in range(2000):
    with socket.create_connection(server.getsockname()) as client, server.accept()[0] as connection:
        client.send(b"x")
        received += len(connection.recv(1))
signal.setitimer(signal.ITIMER_REAL, 0)
print(received)
"""

PEER_CREDENTIALS = """
def get_peer(connection):
    return struct.unpack("3i", connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12))

def get_pidfd_target(connection):
    try:
        pidfd = connection.getsockopt(socket.SOL_SOCKET, 77)
    except OSError as error:
        return error.strerror
    return open(f"/proc/self/fdinfo/{pidfd}").read().split("Pid:")[1].split()[0] == os.readlink("/proc/self")

for address in "server", "\\0credguard-test":
    server, children = listen(address, 8), []
    for _ in range(3):
        children.append(os.fork())
        if children[-1] == 0:
            connect(address)
            os._exit(0)
        os.waitid(os.P_PID, children[-1], os.WEXITED | os.WNOWAIT)
    print([get_peer(server.accept()[0]) == (child, os.getuid(), os.getgid()) for child in children])
    client = connect(address)
    connection = server.accept()[0]
    print(get_peer(client)[0] == get_peer(connection)[0] == os.getpid(), get_pidfd_target(connection))
"""


def run_on_both_sides(home, script, launcher=""):
    """Returns the script's output, which must be the same inside a session and outside."""
    home.write("project/script.py", PRELUDE + script)
    command = f"rm -f slow other server; {launcher} python3 script.py"
    output = home.output(command)
    assert output == home.bare(command)
    return output


def test_blocked_clients_delay_no_other_connection(home):
    assert run_on_both_sides(home, MANY_CLIENTS) == "connected while blocked: True\n401\n"


def test_a_signal_interrupts_a_blocked_connect(home):
    assert run_on_both_sides(home, INTERRUPTED_CLIENT) == "interrupted\n"


def test_a_restarting_signal_neither_loses_nor_repeats_a_connection(home):
    assert run_on_both_sides(home, TIMER_SIGNALS) == "2000\n"


@pytest.mark.parametrize("launcher", ["", "unshare --user --map-user=123 --map-group=456 --pid --fork"])
def test_peer_credentials_name_the_client(home, launcher):
    output = run_on_both_sides(home, PEER_CREDENTIALS, launcher)
    assert output.count("[True, True, True]\nTrue ") == 2
    assert "False" not in output
