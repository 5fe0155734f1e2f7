"""No session can change the daemon's config, or a settings file that it names."""

import pathlib

from support.daemon import below
from support.machine import eventually, root
from support.sessions import CGROUPS

CHANGES = [
    "echo [] >{path}", "rm -f {path}", "mv {path} ~/moved", "echo [] >~/new; mv -f ~/new {path}", "ln -sf /dev/null {path}",
    "ln {path} ~/hard-link", "chmod 666 {path}", "mv -T {path.parent} ~/moved-parent",
]


def test_guarded_root_cannot_change_the_config_or_its_settings(home, sessions, daemon):
    config, other_settings = home.path / "fleet/config.json", home.write("store[1]/other.json", "{}")
    link = home.path / "fleet/other.json"
    link.symlink_to(other_settings)
    earlier_shell = sessions.shell(cgroup=sessions.attach(), uid=0)
    rule_shell = sessions.shell(cgroup=below(sessions, CGROUPS, "agents"), uid=0)
    daemon.configure({"select": {"cgroup": "/agents"}}, {"select": {"cgroup": "/others"}, "settings": "other.json"})
    daemon.start()
    eventually(lambda: daemon.get("/readyz") == "ok\n", 120)
    eventually(lambda: earlier_shell(f": >>{config}")[0] != 0, 120)
    contents = config.read_text(), link.read_text()

    for path in config, link, pathlib.Path(str(other_settings).replace("[", r"\[")):
        for change in CHANGES:
            script = change.format(path=path)
            assert rule_shell(script)[0] != 0, script
    sandboxed_shells = [sessions.shell(["credguard", "run", "--backend", backend, "--"], cwd=home.path / "fleet")
                        for backend in ["ns", "bpf"]]
    for shell in rule_shell, earlier_shell, sessions.shell(cgroup=sessions.attach(), uid=0), *sandboxed_shells:
        shell.allows(f"touch {home.path}/fleet/unrelated; rm {home.path}/fleet/unrelated")
        shell.refuses(f": >>{config}", "")
        shell.refuses(f": >>{home.path}/fleet/agents.json", "")
    assert (config.read_text(), link.read_text()) == contents
    rule_shell.refuses("cat ~/token")


def test_default_config_cannot_be_created_before_a_daemon_runs(sessions):
    try:
        sessions.shell(cgroup=sessions.attach(), uid=0).refuses("mkdir -p /etc/credguard; echo [] >/etc/credguard/config.json")
    finally:
        root("rm -rf /etc/credguard")
