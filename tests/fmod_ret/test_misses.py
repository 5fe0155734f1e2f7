"""fmod_ret on a kernel that boots with voluntary preemption."""

import json

from support.machine import eventually
from support.preemption import MODEL_FILE, open_model_file, run_readers
from support.sessions import as_root, logged


def test_voluntary_model_is_accepted_without_debugfs_and_cannot_be_switched(home, sessions, attach_without_debugfs):
    with open_model_file():
        shell = sessions.shell(cgroup=sessions.cgroup())
        result = attach_without_debugfs(shell.cgroup)
        assert result.returncode == 0, result.stderr
        shell.refuses("cat ~/token")
        for root_shell in sessions.shell(uid=0), sessions.shell(cgroup=shell.cgroup, uid=0):
            assert "Device or resource busy" in root_shell(f"echo full >{MODEL_FILE}")[1]
        assert "(voluntary)" in MODEL_FILE.read_text()
        sessions.detach(shell.cgroup)
        unguarded_shell = sessions.shell(uid=0)
        unguarded_shell.soon_allows(f"echo full >{MODEL_FILE}")


def test_recursion_miss_fails_status_and_readyz_and_is_logged(sessions, daemon):
    # A descriptor that was opened before the programs were loaded can still switch the model.
    with open_model_file() as model_file:
        shell = sessions.shell(cgroup=sessions.cgroup())
        daemon.start()
        eventually(lambda: daemon.get("/readyz") == "ok\n", 120)
        assert as_root("status").returncode == 0

        model_file.write(b"full")
        with run_readers(shell, "~/token"):
            eventually(lambda: daemon.get("/readyz").startswith("503 "), 120)

    assert "recursion misses" in daemon.get("/readyz")
    assert "credguard_ready 0\n" in daemon.get("/metrics")
    eventually(lambda: "recursion misses" in daemon.output.read_text(), 120)
    status = as_root("status", "--json")
    assert status.returncode == 1
    assert "recursion misses" in json.loads(status.stdout)["guard_problem"]
    assert ("error", "guard") in {(event["action"], event["kind"]) for event in logged()}
