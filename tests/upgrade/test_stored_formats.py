"""What the release at commit e6c7573 stored works with this build. It needs a kernel with no programs loaded."""

import json
import pathlib
import shutil
import subprocess

import pytest
from support.home import SECRET, denying
from support.machine import BIN, PATH, UID, USER, eventually, root
from support.sessions import CGROUPS, Sessions, as_root, kill_daemon, logged, status_of

RELEASED = BIN / "released"


@pytest.fixture(autouse=True)
def released_binary(own_machine):
    shutil.copy(pathlib.Path(__file__).resolve().parents[2] / "build-released/credguard", RELEASED)


def test_pins_records_supervisor_and_log_survive_an_upgrade(home, web):
    home.write("token")
    home.write("other")
    network = {"network": {"tlsTerminate": {}, "allowedDomains": ["api.github.com"]}}
    masks = {"envVars": [{"name": "GH_TOKEN", "mode": "mask"}]}
    home.settings(network | {"credentials": denying("~/token")["credentials"] | masks})
    with Sessions(home, "bpf") as sessions:
        cgroup = sessions.cgroup()
        subprocess.run([RELEASED, "attach", "--cgroup", cgroup, "--user", USER, "--project", home.project], check=True,
                       env={"PATH": PATH, "GH_TOKEN": SECRET, "SSL_CERT_FILE": web.authority})
        shell = sessions.shell(cgroup=cgroup)
        shell.refuses("cat ~/token")
        old_events = eventually(lambda: root(f"{RELEASED} events --json").splitlines())
        old_programs = set(pathlib.Path("/sys/fs/bpf/credguard/v1").glob("programs-*"))

        with shell.spinning_on("~/token"):
            kill_daemon()
            second = sessions.attach()
        assert old_programs.isdisjoint(pathlib.Path("/sys/fs/bpf/credguard/v1").glob("programs-*"))
        assert status_of(cgroup)["denied"] > 0
        assert json.loads(old_events[0]) in logged()

        home.settings(network | {"credentials": denying("~/token", "~/other")["credentials"] | masks})
        shell.soon_refuses("cat ~/other")
        request = 'curl -sS -H "Authorization: Bearer $GH_TOKEN" https://api.github.com/user'
        assert "octo" in as_root("run", "--cgroup", cgroup, "-c", request).stdout
        sessions.detach(cgroup)
        sessions.detach(second)
    eventually(lambda: "name on_" not in root("bpftool prog show") and not list(CGROUPS.glob("credguard-*")))


@pytest.mark.parametrize("has_own_file_system", [False, True])
def test_project_caches_and_agent_history_survive_an_upgrade(home, has_own_file_system):
    home.write(".codex/config.toml", 'model = "mock"\n')
    home.bare("mkdir ~/.cache")
    if has_own_file_system:
        root(f"mount -t tmpfs -o uid={UID},gid={UID},mode=700 tmpfs {home.path}/.cache")
    home.bare(f"""{RELEASED} run --profile codex --profile gemini -c 'echo cached >~/.cache/item; echo packed >~/.npm/item
        echo remembered | tee $CODEX_HOME/history.jsonl $GEMINI_CLI_HOME/.gemini/history'""")
    script = "cd; cat .cache/item .npm/item .codex/history.jsonl .gemini/history .codex/config.toml"
    assert home.output(script, "--profile", "codex", "--profile", "gemini") == 'cached\npacked\nremembered\nremembered\nmodel = "mock"\n'
    assert not (home.path / ".cache/credguard").exists()
