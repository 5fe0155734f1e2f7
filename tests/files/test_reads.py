"""Denied reads, on whichever back end is being tested."""

import pytest
from support.home import OPEN_HOME_SETTINGS, denying
from support.machine import root


def test_a_file_a_directory_and_a_program_are_refused(home, sessions):
    for name in "token", "store/deep/key", "other":
        home.write(name)
    home.bare("cp /usr/bin/true ~/tool")
    shell = sessions.start(denying("~/token", "~/store", "~/tool"))
    for script in "cat ~/token", "cat ~/store/deep/key", "ls ~/store", "~/tool":
        shell.refuses(script)
    assert shell.allows("cat ~/other") == "content\n"


def test_the_preset_denies_keys_and_leaves_the_rest_of_ssh(home, sessions):
    for name in ".ssh/id", ".ssh/id.pub", ".ssh/known_hosts", ".config/gcloud/db", ".config/editor", ".bash_history":
        home.write(name)
    shell = sessions.start()
    for name in ".ssh/id", ".config/gcloud/db", ".bash_history":
        shell.refuses(f"cat ~/{name}")
    shell.allows("cat ~/.ssh/id.pub ~/.ssh/known_hosts ~/.config/editor")


def test_a_replaced_file_stays_denied(home, sessions):
    home.write(".tool/token")
    shell = sessions.start(denying("~/.tool/token"))
    home.bare("cd ~/.tool; echo new >token.new; mv token.new token")
    shell.refuses("cat ~/.tool/token")


def test_a_path_whose_parents_come_later_is_denied(home, sessions):
    shell = sessions.start(denying("~/a/b/token"))
    home.write("a/b/token")
    assert shell("cat ~/a/b/token")[0] != 0
    shell.soon_refuses("cat ~/a/b/token")


def test_a_denied_path_that_the_session_makes_is_denied(home, sessions):
    shell = sessions.start(denying("a/b/token"))
    shell("mkdir -p a/b; echo own >a/b/token")
    home.bare("mkdir -p a/b; echo real >a/b/new; mv a/b/new a/b/token")
    shell.soon_refuses("cat a/b/token")


def test_a_glob_matches_what_comes_later_at_any_depth(home, sessions):
    home.write("project/.env")
    shell = sessions.start(denying("**/.env"))
    shell.refuses("cat .env")
    for name in "a/b/c/.env", "a/b/c/.envrc":
        home.write(f"project/{name}")
    shell.soon_refuses("cat a/b/c/.env")
    shell.allows("cat a/b/c/.envrc")


@pytest.mark.parametrize("pattern, denied, allowed", [
    ("*.pem", "a-long-name-of-more-than-thirty-two-bytes.pem", "key.pem.txt"),
    ("**/.env*", "x/.env.production", "x/env"),
    ("**/*secret*", "x/top-secret-plan/file", "x/secre"),
    ("key-[0-9]?", "key-1é", "key-a1"),
    ("*/seventeen-bytes-x", "x/seventeen-bytes-x", "x/y/seventeen-bytes-x"),
])
def test_wildcards(home, sessions, pattern, denied, allowed):
    home.write(f"project/{denied}")
    home.write(f"project/{allowed}")
    shell = sessions.start(denying(pattern))
    shell.refuses(f"cat {denied}")
    shell.allows(f"cat {allowed}")


@pytest.mark.parametrize("denied", ["~/store/key", "~/store"])
def test_a_hard_link_is_denied(home, sessions, denied):
    home.write("store/key")
    home.bare("ln ~/store/key link")
    sessions.start(denying(denied)).refuses("cat link")


@pytest.mark.parametrize("denied", ["~/top/store/key", "~/top/store"])
@pytest.mark.parametrize("source, name", [("top/store/key", ""), ("top/store", "/key"), ("top", "/store/key")])
def test_a_bind_mount_is_denied(home, sessions, denied, source, name):
    home.write("top/store/key")
    home.bare("mkdir alias" if name else "touch alias")
    root(f"mount --bind {home.path}/{source} {home.project}/alias")
    sessions.start(denying(denied)).refuses(f"cat alias{name}")


def test_the_source_of_a_denied_bind_mount_is_denied(home, sessions):
    home.write("volume/key")
    home.bare("mkdir ~/store")
    root(f"mount --bind {home.path}/volume {home.path}/store")
    sessions.start(denying("~/store")).refuses("cat ~/volume/key")


def test_a_denied_link_covers_its_target(home, sessions):
    home.write("dotfiles/token")
    home.bare("ln -s dotfiles/token ~/.token")
    shell = sessions.start(denying("~/.token"))
    shell.refuses("cat ~/.token")
    shell.refuses("cat ~/dotfiles/token")


def test_a_secret_volume_stays_denied_when_it_rotates(home, sessions):
    home.bare("mkdir -p ~/run/secrets ~/var; ln -s ../run ~/var/run")
    root(f"mount -t tmpfs tmpfs {home.path}/run/secrets")
    rotate = "cd ~/run/secrets; mkdir ..{0}; echo {0} >..{0}/token; ln -s ..{0} ..new; mv -T ..new ..data"
    home.bare(rotate.format(1) + "; ln -s ..data/token token")
    shell = sessions.start(denying("~/var/run/secrets"))
    shell.refuses("cat ~/run/secrets/token")
    home.bare(rotate.format(2))
    shell.refuses("cat ~/run/secrets/token")
    shell.refuses("cat ~/var/run/secrets/..2/token")


@pytest.mark.parametrize("name, depth", [("d", 300), ("n" * 200, 30)])
def test_a_very_deep_or_long_path_is_judged_like_any(home, sessions, name, depth):
    descend = f"for i in $(seq {depth // 10}); do %s cd {'/'.join([name] * 10)}; done"
    for top in "store", "open":
        home.bare(f"mkdir ~/{top}; cd ~/{top}; {descend % ('mkdir -p ' + '/'.join([name] * 10) + ';')}; echo x >key")
    shell = sessions.start(denying("~/store"))
    shell.refuses(f"cd ~/store; {descend % ''}; cat key")
    shell.allows(f"cd ~/open; {descend % ''}; cat key")


@pytest.mark.parametrize("order", [1, -1])
def test_deny_read_and_deny_write_of_the_parent_both_hold(home, sessions, order):
    home.write("project/conf/key")
    home.write("project/conf/plain")
    shell = sessions.start({"filesystem": dict([("denyRead", ["conf/key"]), ("denyWrite", ["conf"])][::order])})
    shell.refuses("cat conf/key")
    shell.refuses("echo x >>conf/plain", "")
    shell.allows("cat conf/plain")


def test_the_more_specific_rule_wins(home, sessions):
    for name in ".tool/key", ".tool/config", "notes":
        home.write(name)
    shell = sessions.start({"filesystem": {"denyRead": ["~/", "~/.tool/key"], "allowRead": ["~/.tool", "."]}})
    shell.refuses("cat ~/.tool/key")
    shell.refuses("cat ~/notes")
    shell.allows("cat ~/.tool/config; echo x >new; cat new")


def test_denying_the_root_leaves_exactly_what_is_allowed(home, sessions):
    OPEN_HOME_SETTINGS.unlink()
    home.write("notes")
    shell = sessions.start({"filesystem": {"denyRead": ["/"], "allowRead": ["/usr", "/bin", "/lib", "/lib64", "/dev", "."]}})
    shell.refuses("cat /etc/passwd")
    shell.refuses("cat ~/notes")
    shell.allows("ls . /usr")


def test_a_glob_through_a_linked_directory_or_a_loop_works(home, sessions):
    for name in "elsewhere/a.key", "elsewhere/a.txt", "token":
        home.write(name)
    home.bare("ln -s ~/elsewhere linked; ln -s loop loop; ln -s . self")
    shell = sessions.start(denying("*/*.key", "loop/*", "~/token"))
    for name in "linked/a.key", "~/elsewhere/a.key", "~/token":
        shell.refuses(f"cat {name}")
    shell.allows("cat linked/a.txt")


def test_denying_the_parent_leaves_the_working_directory_in_place(home, sessions):
    home.write("notes")
    shell = sessions.start({"filesystem": {"denyRead": [".."]}})
    shell.refuses("cat ../notes")
    assert shell.allows("pwd -P") == f"{home.project}\n"


@pytest.mark.parametrize("denied", ["lower", "merged"])
def test_an_overlay_is_denied_in_its_layers_and_after_copy_up(home, sessions, denied):
    for name in "lower/key", "lower/plain":
        home.write(name)
    home.bare("cd; mkdir upper work merged")
    root("mount -t overlay -o lowerdir=$PWD/lower,upperdir=$PWD/upper,workdir=$PWD/work overlay merged", cwd=home.path)
    shell = sessions.start(denying(f"~/{denied}/key"))
    shell.refuses("cat ~/lower/key")
    shell.refuses("cat ~/merged/key")
    home.bare("echo more >>~/merged/key")
    shell.refuses("cat ~/merged/key")
    shell.soon_refuses("cat ~/upper/key")
    shell.allows("cat ~/merged/plain")


@pytest.mark.parametrize("script", ["access_probe reopen ~/store/key", "cat /proc/self/root/$HOME/store/key",
                                    "cd; cat /proc/self/cwd/store/key", "access_probe ring ~/store/key"])
def test_other_ways_to_open_are_refused(home, sessions, script):
    home.write("store/key")
    sessions.start(denying("~/store/key")).refuses(script, "")


def test_a_store_that_is_a_link_keeps_its_exceptions(home, sessions):
    for name in "dotfiles/ssh/id", "dotfiles/ssh/config":
        home.write(name)
    home.bare("ln -s dotfiles/ssh ~/.ssh")
    shell = sessions.start()
    shell.refuses("cat ~/.ssh/id")
    shell.allows("cat ~/.ssh/config")
