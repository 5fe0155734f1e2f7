"""The default view of `run`: a private home, and temporary directories on disk."""

import json
import os
import pathlib
import random
import shutil

import pytest
from files.test_agreement import make_policy, make_tree
from support.home import MANAGED, SECRET, denying
from support.machine import UID, eventually, root

STATE = ".local/state/credguard-projects"
OPEN_HOME = {"filesystem": {"allowRead": ["~"]}}


def get_storage(home, kind="homes", project="project"):
    [path] = (home.path / STATE / kind).glob(f"{project}-*")
    return path


def get_verdict(home, question, path):
    return json.loads(home.execute("credguard", "explain", "--json", question, path).stdout)["verdict"]


def allow_read(*paths):
    return {"filesystem": {"allowRead": list(paths)}}


@pytest.fixture
def outside(home):
    """A directory of the user's that is not in the home."""
    path = pathlib.Path("/run/outside")
    path.mkdir()
    os.chown(path, UID, UID)
    yield path
    root(f"umount -q {path}/* || true")
    shutil.rmtree(path)


def test_unlisted_files_are_hidden(home):
    home.write("notes/token", SECRET)
    home.write(".config/unknown-tool/token", SECRET)
    home.refuses("cat ~/notes/token", "No such file")
    home.refuses("cat ~/.config/unknown-tool/token", "No such file")
    assert home.output("ls -A ~") == "project\n"


def test_home_persists_for_one_project(home):
    home.output("mkdir -p ~/.gradle/caches; echo kept >~/.gradle/caches/file")
    assert home.output("cat ~/.gradle/caches/file") == "kept\n"
    assert not (home.path / ".gradle").exists()
    assert home.bare("mkdir ~/other; cd ~/other; credguard run ls -A ~") == "other\n"


def test_denied_store_gives_eacces(home):
    home.write(".ssh/id_ed25519", SECRET)
    home.write(".ssh/known_hosts", "host\n")
    home.write(".aws/credentials", SECRET)
    home.write(".docker/config.json", SECRET)
    for name in ".ssh/id_ed25519", ".aws/credentials", ".docker/config.json":
        home.refuses(f"cat ~/{name}", "Permission denied")
    assert home.output("cat ~/.ssh/known_hosts") == "host\n"


def test_denies_apply_inside_a_shown_directory(home):
    for name in "public", "private", "deep/key.pem":
        home.write(f"shown/{name}")
    home.settings({"filesystem": {"allowRead": ["~/shown"], "denyRead": ["~/shown/private", "~/**/*.pem"]}})
    assert home.output("cat ~/shown/public") == "content\n"
    home.refuses("cat ~/shown/private", "Permission denied")
    home.refuses("cat ~/shown/deep/key.pem", "Permission denied")
    home.refuses("touch ~/shown/new", "Read-only")


def test_allow_read_follows_links_and_wildcards(home):
    for name in "real/file", "notes/a.md", "notes/b.txt":
        home.write(name)
    home.bare("ln -s real ~/link")
    home.settings(allow_read("~/link/file", "~/notes/*.md"))
    assert home.output("cat ~/link/file; ls ~/notes") == "content\na.md\n"


def test_certificates_that_a_variable_names_are_shown(home):
    home.env["NODE_EXTRA_CA_CERTS"] = str(home.write("certificates/company.pem"))
    home.write("certificates/company.key", SECRET)
    assert home.output("ls ~/certificates; cat $NODE_EXTRA_CA_CERTS") == "company.pem\ncontent\n"


@pytest.mark.parametrize("rules", [{"allowRead": ["~/notes"]}, {"denyRead": ["~/notes"], "allowRead": ["~/notes/token"]}])
def test_repository_settings_show_nothing(home, rules):
    home.write("notes/token", SECRET)
    home.settings({"filesystem": rules}, "project")
    home.refuses("cat ~/notes/token")


def test_project_files_cannot_request_a_copy(home):
    home.write("notes/diary", "private text\n")
    home.write("notes/data.json", "{}")
    home.bare("echo 'source ~/notes/diary' >.envrc; ln -s ~/notes/data.json .mcp.json")
    home.refuses("cat ~/notes/diary")
    home.refuses("cat ~/notes/data.json")


def test_repository_at_the_home_shows_nothing(home):
    home.write("notes/token", SECRET)
    home.bare("git init -q ~")
    home.refuses("cat ~/notes/token")


@pytest.mark.parametrize("script, name", [
    ("ln -s {outside} ~/tools", "tools"), ("echo own >~/tools", "tools"), ("mkdir ~/tools; ln -s {outside} ~/tools/bin", "tools/bin"),
    ("mkdir -p ~/tools/bin/file; echo own >~/tools/bin/file/own", "tools/bin/file"),
    ("mkdir -p ~/tools/bin; ln -s {outside}/made ~/tools/bin/file", "tools/bin/file")])
def test_entry_at_a_mount_point_is_renamed(home, outside, script, name):
    home.output(script.format(outside=outside))
    inode = (get_storage(home) / name).lstat().st_ino
    home.write("tools/bin/file")
    home.settings(allow_read("~/tools/bin/file"))
    assert home.output("cat ~/tools/bin/file") == "content\n"
    assert (get_storage(home) / f"{name}.displaced").lstat().st_ino == inode
    assert list(outside.iterdir()) == []


def test_covered_files_are_kept(home):
    home.output("mkdir ~/tools; echo own >~/tools/file; echo own >~/single")
    home.write("tools/file")
    home.write("single")
    home.settings(allow_read("~/tools", "~/single"))
    assert home.output("cat ~/tools/file ~/single") == "content\ncontent\n"
    home.settings({})
    assert home.output("cat ~/tools/file ~/single") == "own\nown\n"


def test_stale_mount_points_are_removed(home):
    for name in "a/b/file", "directory/file", "c/uninstalled":
        home.write(name)
    home.settings(allow_read("~/a/b/file", "~/directory", "~/c/uninstalled"))
    home.output("echo own >~/a/own")
    home.settings(allow_read("~/c/uninstalled"))
    home.bare("rm ~/c/uninstalled")
    assert home.output("cd; ls . a").split() == [".:", "a", "project", "a:", "own"]


def test_session_cannot_lock_out_later_ones(home):
    home.output("chmod 0 ~")
    assert home.output("cd ~/project; echo works") == "works\n"


def test_ancestor_of_a_mount_keeps_its_name(home):
    home.write("a/b/shown")
    home.settings(allow_read("~/a/b/shown"))
    home.output("touch ~/file; ln ~/file ~/a/b/hard-link")
    home.refuses("mv ~/a/b ~/a/renamed", "busy")


def test_concurrent_sessions_share_the_home_and_keep_their_mounts(home, sessions):
    home.write("tools/file")
    first = sessions.start(None, "--settings", home.settings(allow_read("~/tools/file"), "flag"))
    second = sessions.start()
    second.allows("echo shared >~/own; test ! -s ~/tools/file")
    assert first.allows("cat ~/tools/file ~/own") == "content\nshared\n"


def test_simultaneous_first_sessions_all_start(home):
    home.write("a/b/file")
    home.settings(allow_read("~/a/b/file"))
    assert home.bare("for _ in {1..6}; do credguard run cat ~/a/b/file & done; wait") == "content\n" * 6


def test_rules_change_in_a_running_session(home, sessions):
    for name in "tools/file", "tools/private", "single":
        home.write(name)
    shell = sessions.start({})
    home.settings({"filesystem": {"allowRead": ["~/tools", "~/single"]}})
    shell.soon_allows("cat ~/tools/private ~/single")
    home.settings({"filesystem": {"allowRead": ["~/tools"], "denyRead": ["~/tools/private"]}})
    shell.soon_refuses("cat ~/tools/private")
    shell.soon_allows("test ! -e ~/single")
    home.settings(allow_read("~/tools"))
    shell.soon_allows("cat ~/tools/private")
    home.settings({})
    shell.soon_allows("test ! -e ~/tools")
    shell.allows("mkdir ~/tools; echo own >~/single")


def test_directory_is_denied_and_shown_again_in_a_running_session(home, sessions):
    home.write("tools/file")
    shown = {"filesystem": {"allowRead": ["~/tools"], "denyRead": ["~/tools/private"]}}
    shell = sessions.start(shown)
    home.settings(denying("~/tools"))
    shell.soon_refuses("cat ~/tools/file")
    home.settings(shown)
    shell.soon_allows("cat ~/tools/file")


@pytest.mark.parametrize("is_open_at_start", [False, True])
def test_whole_home_is_opened_and_closed_in_a_running_session(home, sessions, is_open_at_start):
    home.write("notes/file")
    home.write(".ssh/id_ed25519", SECRET)
    shell = sessions.start(OPEN_HOME if is_open_at_start else {})
    home.settings(OPEN_HOME)
    shell.soon_allows("cat ~/notes/file")
    shell.refuses("cat ~/.ssh/id_ed25519")
    assert shell(f"ls ~/{STATE}/homes")[0] != 0
    home.settings({})
    eventually(lambda: shell("cat ~/notes/file")[0] != 0)
    shell.allows("touch file ~/project/other")


def test_parent_of_the_project_is_hidden_in_a_running_session(home, sessions):
    home.write("code/other/file")
    home.project = home.write("code/own/file").parent
    shell = sessions.start(allow_read("~/code"))
    shell.allows("cat ~/code/other/file")
    home.settings({})
    shell.soon_refuses("cat ~/code/other/file")
    shell.allows("touch relative ~/code/own/absolute")
    assert (home.project / "absolute").exists()


def test_host_changes_reach_a_running_session(home, sessions):
    home.write("shown", "old\n")
    home.write(".gitconfig", "[user]\nname = old\n")
    shell = sessions.start(allow_read("~/shown", "~/later/file"))
    home.bare(f"""git config --global user.name new; echo new >~/next; mv ~/next ~/shown; mkdir ~/later ~/.aws; echo later >~/later/file
                  printf 'fund=false\\n//registry.example.com/:_authToken={SECRET}\\n' >~/.npmrc""")
    shell.soon_allows("git config user.name | grep new; grep new ~/shown; grep later ~/later/file; grep fund ~/.npmrc")
    assert SECRET not in shell.allows("cat ~/.npmrc")
    shell.soon_refuses("ls ~/.aws")
    home.bare("rm ~/shown")
    shell.soon_allows("test ! -e ~/shown")


@pytest.mark.parametrize("sandbox", [OPEN_HOME, {"credentials": {"preset": "none"}}])
def test_open_home_is_read_only_with_private_caches(home, sandbox):
    home.write("notes/file")
    home.write("go/pkg/host")
    home.settings(sandbox)
    home.output("cat ~/notes/file; touch ~/.cache/own ~/.npm/own ~/go/pkg/own")
    home.refuses("touch ~/notes/new", "Read-only")
    assert home.output("ls ~/go/pkg") == "own\n"
    assert home.bare("ls ~/go/pkg") == "host\n"


@pytest.mark.parametrize("sandbox", [{}, OPEN_HOME, {"credentials": {"preset": "none"}}, {"filesystem": {"allowWrite": ["~"]}},
                                     allow_read(f"~/{STATE}/homes")])
def test_other_projects_state_is_unreadable(home, sandbox):
    home.bare("mkdir ~/other; cd ~/other; credguard run -c 'echo private >~/file'")
    home.settings(sandbox)
    home.refuses(f"cat {get_storage(home, project='other')}/file")


def test_state_directory_cannot_be_renamed_in_a_writable_home(home):
    home.settings({"filesystem": {"allowWrite": ["~"]}})
    home.refuses("mv ~/.local/state ~/.local/renamed", "Permission denied")


def test_bind_mount_of_the_home_is_hidden(home, outside):
    home.write("notes/token", SECRET)
    root(f"mkdir {outside}/alias; mount --bind {home.path} {outside}/alias")
    home.refuses(f"cat {outside}/alias/notes/token")


@pytest.mark.parametrize("directory", ["/home", "/media", "/mnt"])
def test_other_homes_and_media_are_hidden(home, directory):
    root(f"mount -t tmpfs tmpfs {directory}; mkdir {directory}/{{hidden,shown}}; touch {directory}/{{hidden,shown}}/file")
    try:
        home.settings(allow_read(f"{directory}/shown"))
        assert home.output(f"ls {directory}/*/file") == f"{directory}/shown/file\n"
        assert get_verdict(home, "--read", f"{directory}/hidden/file") == "deny"
    finally:
        root(f"umount {directory}")


def test_runtime_directory_is_private_and_writable(home, outside):
    home.env["XDG_RUNTIME_DIR"] = str(outside)
    home.write(outside / "token", SECRET)
    assert home.output("cd $XDG_RUNTIME_DIR; touch own; ls; stat -c %a .") == "own\n700\n"
    assert not (outside / "own").exists()


@pytest.mark.parametrize("variable", ["XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_STATE_HOME", "GRADLE_USER_HOME"])
def test_relocated_directory_is_private_and_persists(home, outside, variable):
    home.env[variable] = str(outside / "moved")
    home.output(f"echo kept >${variable}/own")
    home.write(outside / "moved/token", SECRET)
    assert home.output(f"ls ${variable}; cat ${variable}/own") == "own\nkept\n"
    assert not (outside / "moved/own").exists()


@pytest.mark.parametrize("directory", [".", ".."])
def test_project_that_contains_the_home_is_refused(home, directory):
    done = home.run("true", cwd=home.path / directory)
    assert done.returncode == 125
    assert "the home directory" in done.stderr


def test_unwritable_state_directory_gives_a_warning(home):
    home.env["XDG_STATE_HOME"] = "/usr/share"
    home.write("notes/token", SECRET)
    done = home.run("touch ~/own /tmp/own && ls ~")
    assert done.stdout == "own\nproject\n"
    assert "will be lost at exit" in done.stderr


def test_temporary_directories_persist_for_one_project(home):
    home.write("project/notes")
    home.output("mv notes /var/tmp; echo kept >/tmp/file")
    assert home.output("cat /var/tmp/notes /tmp/file") == "content\nkept\n"
    assert (get_storage(home, "tmp") / "var-tmp/notes").exists()
    assert home.bare("mkdir ~/other; cd ~/other; credguard run find /tmp /var/tmp -mindepth 1") == ""


def test_socket_of_an_earlier_session_is_stale(home):
    home.output("""python3 -c 'import socket; socket.socket(socket.AF_UNIX).bind("/tmp/socket")'""")
    done = home.run("socat -u /dev/null UNIX-CONNECT:/tmp/socket")
    assert "Connection refused" in done.stderr
    assert "credguard:" not in done.stderr


def test_concurrent_sessions_each_start_tmux(sessions):
    for shell in sessions.start(), sessions.start():
        assert shell.allows("tmux new-session -d 'sleep 600'; tmux list-sessions").count("\n") == 1


def test_session_finishes_an_interrupted_cleanup(home, sessions):
    expired = home.write(f"{STATE}/expired/entry/file")
    shell = sessions.start()
    eventually((home.path / STATE / "last-cleanup").exists)
    assert not expired.parent.exists()
    shell.allows("true")


def test_additional_and_absent_directories_are_writable(home):
    home.write("shared/file")
    home.settings({"filesystem": {"allowWrite": ["~/absent/output"]}}, permissions={"additionalDirectories": ["../shared"]})
    home.output("echo written | tee ~/shared/file ~/absent/output/file")
    assert home.bare("cat ~/shared/file ~/absent/output/file") == "written\nwritten\n"


def test_repository_cannot_add_a_directory(home):
    home.write("shared/file")
    home.settings({}, "project", permissions={"additionalDirectories": ["../shared"]})
    assert "inside the project only" in home.refuses("cat ~/shared/file").stderr


@pytest.mark.parametrize("modules, expected", [
    (None, "{home}/.local/share/pnpm/store"), ("layoutVersion: 5\nstoreDir: /run/store/v10\n", "/run/store"),
    ('{\n  "layoutVersion": 5,\n  "storeDir": "/run/store/v11"\n}', "/run/store")])
def test_pnpm_is_given_the_store_that_it_uses_outside(home, modules, expected):
    assert home.output("echo $pnpm_config_store_dir$npm_config_store_dir") == "\n"
    home.write("project/pnpm-lock.yaml")
    if modules:
        home.write("project/node_modules/.modules.yaml", modules)
    assert home.output("echo $pnpm_config_store_dir $npm_config_store_dir").split() == [expected.format(home=home.path)] * 2


@pytest.mark.parametrize("sandbox, expected", [({}, ["private"]), (OPEN_HOME, [])])
def test_policy_says_whether_the_home_is_private(home, sandbox, expected):
    home.settings(sandbox)
    assert [entry["mode"] for entry in home.policy()["view"] if entry["path"] == str(home.path)] == expected


def test_explain_agrees_with_run(home):
    names = ["hidden", "shown/file", "shown/denied", "shared/file", "project/file", ".ssh/id", ".ssh/config", ".gitconfig", ".cache/file"]
    for name in names:
        home.write(name, "")
    home.settings({**denying("~/shown/denied"), "filesystem": {"allowRead": ["~/shown"], "allowWrite": ["~/shared"]}})
    for path in (home.path / name for name in names):
        for question, script in {"--read": f"cat {path}", "--write": f"mkdir -p {path.parent}; echo >>{path}"}.items():
            assert get_verdict(home, question, path) == ("deny" if home.run(script).returncode else "allow"), script


def write_random_policy(generator, home, paths):
    for scope in "managed", "user", "project":
        rules = make_policy(generator, paths, denyRead=2, allowRead=3, denyWrite=1, allowWrite=2, files=1)
        home.settings({**denying(*rules.pop("files")), "filesystem": rules}, scope)


@pytest.mark.parametrize("seed", range(10))
def test_random_policy_shows_what_the_view_says(home, seed):
    generator = random.Random(seed)
    files, directories = make_tree(generator, home)
    write_random_policy(generator, home, files + directories)
    files = [name for name in files if "link" not in name]
    paths = " ".join(f"~/{name}" for name in files)
    expected = dict(zip(files, home.bare(f"print_access policy {paths}"), strict=True))
    assert dict(zip(files, home.output(f"print_access system {paths}"))) == expected


@pytest.mark.parametrize("seed", [0, 48])
def test_session_survives_random_reloads_and_gains_no_access(home, sessions, seed):
    generator = random.Random(seed)
    files, directories = ([name for name in names if "link" not in name] for names in make_tree(generator, home))
    home.bare("find ~ -type l -delete; touch marker{0..2}")
    write_random_policy(generator, home, files + directories)
    paths = " ".join(f"~/{name}" for name in files if name.startswith("outside"))
    shell = sessions.start()
    for step in range(3):
        write_random_policy(generator, home, files + directories)
        home.write(MANAGED / "managed-settings.d/marker.json", json.dumps({"sandbox": denying(home.project / f"marker{step}")}))
        shell.soon_refuses(f"cat marker{step}")
        pairs = zip(home.bare(f"print_access policy {paths}"), shell.allows(f"print_access system {paths}"), strict=True)
        assert all("nrw".index(actual) <= "nrw".index(expected) for expected, actual in pairs)


def test_session_cannot_move_the_mount_point_of_another(home, sessions):
    home.write("shared/data/file")
    flag_file = home.settings({"filesystem": {"allowWrite": ["~/shared/data"]}}, "flag")
    shell = sessions.start(None, "--settings", flag_file)
    assert "busy" in home.run("mv ~/shared ~/moved").stderr
    shell.allows("cat ~/shared/data/file")
