"""Without BPF-LSM, a kernel that can preempt the programs is refused."""

import pathlib

import pytest
from support.machine import eventually
from support.preemption import list_preemptible_models, open_model_file


@pytest.fixture
def model_file():
    """The last preemptible model is selected: lazy if the kernel has it, and otherwise full."""
    with open_model_file() as file:
        file.write(list_preemptible_models()[-1].encode())
        yield file


def test_attach_is_refused_under_each_preemptible_model(sessions, model_file):
    for model in list_preemptible_models():
        model_file.write(model.encode())
        result = sessions.try_attach(sessions.cgroup())
        assert result.returncode == 1
        assert f"preemption model is {model}" in result.stderr
        assert "lsm=" in result.stderr
        assert not list(pathlib.Path("/sys/fs/bpf").glob("credguard/*"))


def test_preemptible_model_is_detected_without_debugfs(sessions, model_file, attach_without_debugfs):
    result = attach_without_debugfs(sessions.cgroup())
    assert result.returncode == 1
    assert f"preemption model is {list_preemptible_models()[-1]}" in result.stderr


def test_run_falls_back_to_namespaces(home, sessions, model_file):
    result = sessions.run_as_root("-c", "cat ~/token")
    assert "lsm=" in result.stderr
    assert "Permission denied" in result.stderr
    assert home.bare("cat ~/token") == "content\n"


def test_daemon_is_not_ready(daemon, model_file):
    daemon.start()
    eventually(lambda: "lsm=" in daemon.get("/readyz"))
    assert daemon.get("/readyz").startswith("503 ")
