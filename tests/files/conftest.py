"""These tests apply path rules to files in the home, on every back end."""

import pytest


@pytest.fixture(autouse=True)
def use_open_home(open_home):
    pass
