"""Helm refuses values that would give the daemon a config that it rejects. These tests need no cluster."""

import json
import pathlib
import subprocess

import pytest

CHART = pathlib.Path(__file__).parent.parent.parent / "deploy/chart"
RULE = {"name": "agents", "select": {"labels": {"role": "agent"}}, "mode": "enforce", "settings": "agents.json"}


@pytest.fixture(scope="session", autouse=True)
def own_machine():
    """Rendering a chart needs no namespaces."""


def render_chart(values):
    return subprocess.run(["helm", "template", "credguard", CHART, "-f", "-"], input=json.dumps(values), capture_output=True, text=True)


@pytest.mark.parametrize("select", [{"cgroup": "/agents/job-[0-9]*"}, {"namespaces": ["ci"]}, {"labels": {"role": "agent"}}])
def test_valid_rule_is_accepted(select):
    result = render_chart({"rules": [RULE | {"select": select}]})
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("values, expected_message", [
    ({"rules": [RULE | {"mode": "enfroce"}]}, "mode"),
    ({"rules": [RULE | {"selector": {}}]}, "selector"),
    ({"rules": [RULE | {"select": {}}]}, "select"),
    ({"rules": [RULE | {"select": {"labels": {"guarded": True}}}]}, "select"),
    ({"rules": [RULE | {"select": {"cgroup": "/a", "namespaces": ["ci"]}}]}, "select"),
    ({"rules": [RULE | {"select": {"cgroup": "/job-[[:digit:]]"}}]}, "select"),
    ({"rules": [RULE | {"settings": "absent.json"}]}, 'no entry "absent.json"'),
    ({"rules": [RULE, RULE]}, "two rules are named"),
    ({"rule": [RULE]}, "rule"),
    ({"settings": {"agents.json": {"sandbox": {"credentials": {"files": [{"path": "/a", "mode": "dney"}]}}}}}, "mode"),
])
def test_invalid_values_are_refused(values, expected_message):
    result = render_chart(values)
    assert result.returncode == 1
    assert expected_message in result.stderr
