"""`attach` without --user."""

import os

import pytest
from support.home import denying
from support.machine import PATH, UID, USER
from support.sessions import as_root

UID_WITHOUT_ACCOUNT = 4243


@pytest.fixture
def attach(home, sessions):
    home.write("token")
    home.write(".aws/credentials")
    home.settings(denying("~/token"))
    return lambda cgroup, **variables: as_root("attach", "--cgroup", cgroup, cwd=home.project, env={"PATH": PATH, **variables})


@pytest.mark.parametrize("variables", [{}, {"SUDO_USER": "nobody"}])
def test_home_and_settings_of_the_members_are_used(sessions, attach, variables):
    shell = sessions.shell(cgroup=sessions.cgroup(sessions.cgroup()))
    sessions.shell(cgroup=shell.cgroup, uid=0)
    result = attach(shell.cgroup.parent, **variables)
    assert result.returncode == 0, result.stderr
    assert USER in result.stderr
    shell.refuses("cat ~/.aws/credentials")
    shell.refuses("cat ~/token")


def test_owner_of_an_empty_cgroup_is_used(sessions, attach):
    cgroup = sessions.cgroup()
    os.chown(cgroup, UID, UID)
    assert attach(cgroup).returncode == 0
    sessions.shell(cgroup=cgroup).refuses("cat ~/token")


@pytest.mark.parametrize("uids", [[UID_WITHOUT_ACCOUNT], [UID, UID_WITHOUT_ACCOUNT]])
def test_unknown_or_ambiguous_user_is_an_error(sessions, attach, uids):
    cgroup = sessions.cgroup()
    for uid in uids:
        sessions.shell(cgroup=cgroup, uid=uid)
    result = attach(cgroup)
    assert result.returncode == 2
    assert "--user" in result.stderr
    sessions.attach(cgroup)
