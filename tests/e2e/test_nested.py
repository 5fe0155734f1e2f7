"""An agent's own sandbox makes mount namespaces inside the session, and credguard's protections hold there."""

import pytest
from support.home import SECRET, denying

BUBBLEWRAP = "bwrap --ro-bind / / --dev /dev --proc /proc --unshare-all --bind $PWD $PWD"
# Leaves a mount namespace in which no protected file is a mount point, and then calls the function on .git's descriptor.
DETACHED = """
import ctypes, os, sys
libc = ctypes.CDLL(None, use_errno=True)
directory = os.open(".git", os.O_PATH)
open(".git/planted", "w").write("planted")
os.mkdir("/tmp/root")
assert libc.mount(b"tmpfs", b"/tmp/root", b"tmpfs", 0, None) == 0
os.chdir("/tmp/root")
assert libc.pivot_root(b".", b".") == 0 and libc.umount2(b".", 2) == 0
if sys.argv[1] == "unlink":
    os.unlink("config", dir_fd=directory)
else:
    os.rename(*sys.argv[1:], src_dir_fd=directory, dst_dir_fd=directory)
"""


@pytest.fixture(autouse=True)
def repository(home):
    home.bare("git init -q")
    home.settings({"enabled": True})


def test_bubblewrap_runs_only_for_an_agent_whose_sandbox_is_on(home):
    assert home.output(f"{BUBBLEWRAP} echo ran", "--profile", "claude") == "ran\n"
    assert home.run(f"{BUBBLEWRAP} true").returncode == 1
    home.settings({})
    assert home.run(f"{BUBBLEWRAP} true", "--profile", "claude").returncode == 1


@pytest.mark.parametrize("arguments", ["unlink", "planted config", "config moved"])
def test_a_protected_file_cannot_be_removed_from_another_namespace(home, arguments):
    home.write("project/detached.py", DETACHED)
    expected = (home.project / ".git/config").read_text()
    done = home.run(f"unshare -Urm /usr/bin/python3 detached.py {arguments}", "--profile", "claude")
    assert "Permission denied" in done.stderr
    assert (home.project / ".git/config").read_text() == expected


@pytest.mark.parametrize("script", [
    "mkdir alias; mount --bind .git alias; echo '[planted]key=1' >>alias/config",
    "touch alias; mount --bind .git/config alias; echo '[planted]key=1' >>alias",
    "mkdir -p low/hooks work merged; echo planted >low/hooks/pre-commit;"
    "mount -t overlay -o userxattr,lowerdir=low,upperdir=.git,workdir=work overlay merged; touch -c merged/hooks/pre-commit",
])
def test_a_mount_gives_a_staged_file_no_other_name(home, script):
    home.write("project/script", script.replace("--bind", "--rbind"))
    home.run("unshare -Urm sh script", "--profile", "claude")
    assert home.execute("grep", "-rq", "planted", ".git").returncode == 1
    home.bare("chmod -R u+rwx .; rm -rf alias work; unshare -Urm sh script; grep -rq planted .git")


def test_a_mount_gives_a_denied_file_no_other_name(home):
    home.settings({"enableWeakerNestedSandbox": True} | denying("**/key"))
    home.write("project/deep/key")
    home.refuses("touch alias; unshare -Urm sh -c 'mount --bind deep/key alias; cat alias'", "Permission denied")


def test_files_are_removed_and_renamed_as_outside(home):
    script = """mkdir -p a/b locked; touch a/b/c locked/file; chmod 555 locked; ln -s a/b link
        mv link/c a/d; mv a/b/ a/e; rm a/absent; rmdir a; rm locked/file; rm /etc/passwd; rm a/d/; cd a/e; rm ../d; cd ../..
        find a; chmod 755 locked; rm -r a locked link"""
    home.write("project/script", f"exec 2>&1\n{script}\n")
    assert home.output(f"{BUBBLEWRAP} sh script", "--profile", "claude") == home.bare(f"{BUBBLEWRAP} sh script")


def test_bubblewrap_runs_while_reads_are_brokered(home):
    home.bare(f"git remote add origin https://me:{SECRET}@example.com/")
    assert home.output(f"{BUBBLEWRAP} git remote get-url origin", "--profile", "claude") == "https://me@example.com/\n"


def test_the_agent_s_own_mount_points_hold(home):
    home.write("project/kept")
    done = home.run(f"{BUBBLEWRAP} --ro-bind /dev/null $PWD/kept rm kept", "--profile", "claude")
    assert "busy" in done.stderr
    assert (home.project / "kept").exists()


def test_a_later_cover_reaches_a_running_sandbox(home, sessions):
    home.settings({"enabled": True} | denying(home.project / ".env"))
    shell = sessions.shell(["credguard", "run", "--profile", "claude", "--", *BUBBLEWRAP.replace("$PWD", str(home.project)).split()])
    home.write("project/.env")
    shell.soon_refuses("cat .env")


def test_the_sandbox_has_a_localhost_of_its_own(home, web):
    home.settings({"enabled": True, "network": {"allowedDomains": ["localhost:8080"]}})
    script = "socat TCP-LISTEN:8080,fork 'EXEC:echo nested' & socat -u TCP:localhost:8080,retry=100,interval=0.05 -"
    assert home.output(f'{BUBBLEWRAP} sh -c "{script}"', "--profile", "claude") == "nested\n"


@pytest.mark.parametrize("scope, is_enabled, expected", [("user", True, "ghp_"), ("user", False, "none"), ("managed", True, "none")])
def test_a_deny_of_the_agent_s_own_key_is_left_to_its_sandbox(home, scope, is_enabled, expected):
    home.env["ANTHROPIC_API_KEY"] = SECRET
    home.settings({"enabled": is_enabled, "credentials": {"envVars": [{"name": "ANTHROPIC_API_KEY", "mode": "deny"}]}}, scope)
    shown = home.output("echo ${ANTHROPIC_API_KEY-none}", "--profile", "claude")
    assert shown.startswith(expected)
    assert SECRET not in shown
