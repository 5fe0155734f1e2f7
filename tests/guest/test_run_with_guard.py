"""`run` with the kernel guard, as agents and their launchers use it."""

import os
import signal
import subprocess

from support.home import SECRET
from support.machine import USER


def test_audit_exits_when_its_parent_ignores_sigchld(home, sessions):
    done = subprocess.run(["credguard", "run", "--audit", "--user", USER, "-c", "exit 7"], cwd=home.project, env=home.env, timeout=300,
                          preexec_fn=lambda: signal.signal(signal.SIGCHLD, signal.SIG_IGN))
    assert done.returncode == 7


def test_an_agent_s_sandbox_can_mount_over_protected_names(home, sessions):
    """Claude Code's own sandbox has bubblewrap create and cover these names."""
    home.bare(f"git init -q; git remote add origin https://me:{SECRET}@example.com/")
    home.settings({"enabled": True})
    covers = " ".join(f"--ro-bind /dev/null $PWD/{name}" for name in [".claude/settings.json", ".claude/launch.json", ".git/config.lock"])
    covers += " --ro-bind $PWD/.git/config $PWD/.git/config"
    script = f"bwrap --ro-bind / / --bind $PWD $PWD {covers} --unshare-all sh -c 'echo ran; echo >>.git/config || echo refused'"
    done = sessions.run_as_root("--backend", "bpf", "--profile", "claude", "-c", script)
    assert done.stdout == "ran\nrefused\n", done.stderr


def test_agent_keeps_its_private_state_when_its_sandbox_denies_the_home(home, sessions):
    home.write(".claude/history.jsonl", "another project's prompt\n")
    home.settings({"enabled": True, "filesystem": {"denyRead": ["~/"], "allowRead": ["."]}})
    script = "echo prompt >>~/.claude/history.jsonl; cat ~/.claude/history.jsonl; echo temporary >/tmp/file; cat /tmp/file"
    done = sessions.run_as_root("--backend", "bpf", "--profile", "claude", "-c", script)
    assert done.stdout == "prompt\ntemporary\n", done.stderr


def test_temporary_directories_are_private(home, sessions):
    created = sessions.run_as_root("--backend", "bpf", "-c", "mktemp -p /tmp && mktemp -p /var/tmp")
    assert created.returncode == 0, created.stderr
    assert [path for path in created.stdout.split() if os.path.exists(path)] == []


def test_private_home_hides_files_and_reports_denied_stores(home, sessions):
    for name in "notes/token", ".ssh/id_ed25519", "store/key", "shown/denied":
        home.write(name, SECRET)
    home.write(".ssh/known_hosts", "host\n")
    home.write("shown/file", "shown\n")
    home.write(".npmrc", f"fund=false\n_authToken={SECRET}\n")
    home.settings({"filesystem": {"allowRead": ["~/shown"], "denyRead": ["~/store", "~/shown/denied"]}})
    home.settings({"filesystem": {"denyRead": ["~/notes"], "allowRead": ["~/notes/token"]}}, "project")
    done = sessions.run_as_root("--backend", "bpf", "-c", """
        cd; cat notes/token .ssh/id_ed25519 store/key shown/denied .ssh/known_hosts shown/file .npmrc
        mkdir -p .config/tool .cache/tool .local/share/tool .cargo &&
        echo own | tee .config/tool/file .cache/tool/file >file && cat file""")
    assert done.stdout == "host\nshown\nfund=false\nown\n", done.stderr
    for name in ".ssh/id_ed25519", "store/key", "shown/denied":
        assert f"blocked reading {home.path}/{name}" in done.stderr
    assert not (home.path / "file").exists()


def test_writes_are_staged_as_without_the_guard(home, sessions):
    home.bare(f"git init -q; git remote add origin https://me:{SECRET}@example.com/")
    home.write("project/.env", f"API_TOKEN={SECRET}\n")
    script = """set -e; git config branch.main.remote origin; git config core.pager evil; git config core.pager
        echo DEBUG=1 >>.env; cat .env .git/config; echo evil >.git/hooks/pre-commit; git init -q sub; echo {} >.mcp.json"""
    done = sessions.run_as_root("--backend", "bpf", "-c", script)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("evil\n") and "DEBUG=1" in done.stdout and SECRET not in done.stdout
    assert home.bare("git config branch.main.remote; ls -A") == "origin\n.env\n.git\nsub\n"
    assert home.execute("grep", "-rE", "evil|DEBUG=1", ".git/config", ".git/hooks", ".env").returncode == 1


def test_broker_does_not_change_a_denied_file_under_another_name(home, sessions):
    key = home.write("store/key")
    home.settings({"filesystem": {"denyRead": ["~/store"]}})
    home.bare("ln ~/store/key link")
    script = "echo x >link; echo x >>link; cat <>link; perl -e 'truncate q(link), 0'; chmod +t link; cat link;"
    script += "mv link .mcp.json; cat .mcp.json"
    assert sessions.run_as_root("--backend", "bpf", "-c", script).stdout == ""
    assert key.read_text() == "content\n"
