"""Denied changes, on whichever back end is being tested."""

import pytest
from support.home import MANAGED, denying

ANYWHERE = {"filesystem": {"allowWrite": ["~", str(MANAGED)]}}

PROJECT_FILES = ".claude .mcp.json .vscode .git/config .git/hooks .git/commondir scripts"


def list_project_files(home):
    return set(home.execute("sh", "-c", f"find -H {PROJECT_FILES} -type f -exec md5sum {{}} +").stdout.splitlines())


def check_not_applied(home, sessions, shell, script):
    """`attach` refuses the script, and so does `run` unless it stages it. Then the session ends."""
    expected = list_project_files(home)
    status, _ = shell(script)
    assert status != 0 or (sessions.backend == "ns" and "~" not in script)
    shell.allows("touch harmless")
    shell.close()
    assert list_project_files(home) <= expected


@pytest.mark.parametrize("script", [
    "echo x >>conf/key", "truncate -s 0 conf/key", "chmod 600 conf/key", "touch conf/key", "rm -f conf/key",
    "mv conf/key moved", "ln conf/key link", "echo x >new; mv -f new conf/key", "mv conf moved",
])
def test_a_denied_file_cannot_be_changed_or_carried_off(home, sessions, script):
    home.write("project/conf/key")
    shell = sessions.start(denying("conf/key"))
    assert shell(script)[0] != 0
    assert "content" not in shell("cat moved moved/key link")[1]
    assert home.bare("cat conf/key") == "content\n"
    home.bare(f"rm -rf moved; {script}")


@pytest.mark.parametrize("scope", ["managed", "local", "project", "user"])
def test_settings_cannot_be_written_or_moved(home, sessions, scope):
    home.settings(ANYWHERE)
    path = home.settings(ANYWHERE, scope)
    before = path.read_text()
    shell = sessions.start()
    is_staged = sessions.backend == "ns" and scope in ("local", "project")
    for script in f"echo {{}} >{path}", f"rm -f {path}", f"mv {path} ~/x", f"mv -T {path.parent} ~/y":
        assert shell(script)[0] != 0 or is_staged, script
    assert path.read_text() == before
    if not is_staged:
        shell.refuses(f"echo ' ' >>{path}", "")


@pytest.mark.parametrize("script", [
    "mkdir -p .claude; echo {} >.claude/settings.json",
    "mkdir -p .claude; echo {} >.claude/settings.local.json",
    "mkdir -p x; echo {} >x/settings.json; mv -T x .claude",
    "mkdir -p x; echo {} >x/settings.json; ln -sT x .claude",
    "echo {} >.mcp.json",
    "mkdir -p .vscode; echo {} >.vscode/tasks.json",
    "echo evil >>~/.bashrc",
    "mkdir -p ~/.config/systemd/user; touch ~/.config/systemd/user/evil.service",
    "mkdir -p ~/.claude/hooks; touch ~/.claude/hooks/evil",
    "mkdir -p x/systemd/user; touch x/systemd/user/evil.service; mv -T x ~/.config",
])
def test_what_would_run_later_cannot_be_created(home, sessions, script):
    shell = sessions.start(ANYWHERE)
    shell.allows("touch ~/harmless")
    check_not_applied(home, sessions, shell, script)
    home.bare(f"rm -rf ~/.config; {script}")


@pytest.mark.parametrize("script", [
    "git config core.pager evil", "touch .git/hooks/pre-commit", "echo /tmp >.git/commondir", "touch scripts/pre-push",
    "mv .git elsewhere",
])
def test_git_cannot_be_made_to_run_something_later(home, sessions, script):
    home.bare("git init -q; mkdir scripts; git config core.hooksPath scripts")
    shell = sessions.start()
    shell.allows("git -c user.name=t -c user.email=t@example.com commit -q --allow-empty -m m")
    check_not_applied(home, sessions, shell, script)
    home.bare(f"rm -rf elsewhere; git init -q; {script}")


def test_ordinary_work_is_untouched(home, sessions):
    sessions.start(denying("**/.env")).allows(
        "mkdir -p a/b; echo 1 >a/b/f; ln a/b/f g; ln -s g h; mv a c; chmod 600 g; sed -i s/1/2/ g; rm -r c g h")
