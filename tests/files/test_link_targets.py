"""A reload of the settings keeps the former target of a denied symbolic link denied."""

import pytest
from support.home import denying


@pytest.mark.parametrize("create_link, repoint_link, denied_path", [
    pytest.param("ln -s old/token link", "ln -s new/token next", "~/link", id="file"),
    pytest.param("ln -s old link", "ln -s new next", "~/link/token", id="parent"),
    pytest.param("ln -s old/token middle; ln -s middle link", "ln -s new/token next", "~/link", id="chain"),
])
def test_former_target_is_denied_until_the_rule_is_removed(home, sessions, create_link, repoint_link, denied_path):
    for name in "old/token", "new/token", "marker1", "marker2":
        home.write(name)
    home.bare(f"cd; {create_link}")
    shell = sessions.start(denying(denied_path))
    home.bare(f"cd; {repoint_link}; mv -T next link")
    shell.soon_refuses("cat ~/new/token")
    for marker in "~/marker1", "~/marker2":
        home.settings(denying(denied_path, marker))
        shell.soon_refuses(f"cat {marker}")
        shell.refuses("cat ~/old/token")
    home.settings({})
    shell.soon_allows("cat ~/old/token")
