"""CREDGUARD_LOG chooses which messages are printed."""

import pytest
from support.home import SECRET


@pytest.mark.parametrize("level, has_warning, has_trace", [("", True, False), ("error", False, False), ("debug", True, True)])
def test_each_level_prints_its_messages(home, level, has_warning, has_trace):
    home.env.update(CREDGUARD_LOG=level, GH_TOKEN=SECRET)
    messages = home.run("true").stderr
    assert ("withheld GH_TOKEN" in messages) == has_warning
    assert ("supervisor is serving" in messages) == has_trace


def test_an_error_is_printed_at_every_level(home):
    home.env["CREDGUARD_LOG"] = "error"
    assert "no profile" in home.run("true", "--profile", "absent").stderr


def test_an_unknown_level_is_named(home):
    home.env["CREDGUARD_LOG"] = "verbose"
    assert "expected error, warning or debug" in home.run("true").stderr
