"""The guest kernel's preemption model."""

import contextlib
import pathlib
import re

from support.machine import root

MODEL_FILE = pathlib.Path("/sys/kernel/debug/sched/preempt")


@contextlib.contextmanager
def open_model_file():
    """Yields MODEL_FILE, opened for unbuffered writing, and restores the current model afterwards."""
    root("mount -t debugfs debugfs /sys/kernel/debug")
    try:
        original_model = re.search(r"\((\w+)\)", MODEL_FILE.read_text())[1]
        with open(MODEL_FILE, "wb", buffering=0) as file:
            try:
                yield file
            finally:
                file.write(original_model.encode())
    finally:
        root("umount /sys/kernel/debug")


def list_preemptible_models():
    models = sorted(set(re.findall(r"\w+", MODEL_FILE.read_text())) - {"none", "voluntary"})
    assert "full" in models
    return models


@contextlib.contextmanager
def run_readers(shell, path):
    """Four processes of `shell` open `path` in a loop. After the block, the yielded list has each one's count of successful opens."""
    stop_file = shell.home.project / "stop"
    success_counts = []
    shell.process.stdin.write(f"for i in 1 2 3 4; do access_probe spin {path} {stop_file} & done; wait\n")
    shell.process.stdin.flush()
    assert [shell.process.stdout.readline() for _ in range(4)] == ["spinning\n"] * 4
    try:
        yield success_counts
    finally:
        stop_file.touch()
        success_counts += [int(shell.process.stdout.readline().split()[0]) for _ in range(4)]
        stop_file.unlink()
