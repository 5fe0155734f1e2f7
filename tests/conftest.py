"""Fixtures for every Python test. pytest runs as root; what it tests runs as an ordinary user."""

import contextlib
import os
import pathlib

import pytest

pytest.register_assert_rewrite("support")

from support import internet, machine
from support.home import Home
from support.sessions import Sessions


def pytest_addoption(parser):
    parser.addoption("--build", default=pathlib.Path(__file__).parent.parent / "build")
    parser.addoption("--backend", default="ns", choices=["ns", "bpf"])
    parser.addoption("--seeds", type=int, default=50, help="how many random policies to try")
    parser.addoption("--tally", action="store_true", help="print the numbers of passed and failed tests for tests/run")


def pytest_terminal_summary(terminalreporter, config):
    """A skipped test is not a pass."""
    counts = {kind: len(terminalreporter.stats.get(kind, [])) for kind in ["passed", "failed", "error", "skipped"]}
    passed = counts.pop("passed")
    if config.option.tally:
        terminalreporter.write_line(f"tally {passed} {sum(counts.values())}")


@pytest.fixture(scope="session", autouse=True)
def own_machine(pytestconfig):
    assert os.geteuid() == 0, "the tests make namespaces and a user, which needs root"
    machine.enter(pathlib.Path(pytestconfig.option.build).resolve())


@pytest.fixture
def home():
    with Home() as fresh:
        yield fresh


@pytest.fixture
def open_home(home):
    """For tests of path rules: `run` shows the host's home, read-only, in place of a private one."""
    home.allow_reads()


@pytest.fixture(scope="session")
def hosts(own_machine):
    with contextlib.closing(internet.Internet()) as network:
        yield network


@pytest.fixture
def web(hosts, home):
    """The hosts of the test network, with an empty record of requests."""
    hosts.requests.clear()
    home.env["SSL_CERT_FILE"] = home.env["GIT_SSL_CAINFO"] = str(hosts.authority)
    return hosts


@pytest.fixture(scope="session")
def backend(own_machine, pytestconfig):
    name = pytestconfig.option.backend
    if name == "bpf":  # loading takes seconds under emulation, so one session holds the programs
        # With a pipe as --settings it never reloads, so it does not keep the managed settings of a test.
        machine.root("mkdir /run/idle /sys/fs/cgroup/idle; HOME=/run/idle credguard attach --cgroup /idle --settings <(echo {})",
                     cwd=machine.BIN)
    return name


@pytest.fixture
def sessions(backend, home):
    with Sessions(home, backend) as started:
        yield started
