"""The kernel guard follows the file, on each kind of file system."""

import pytest
from support.home import denying
from support.machine import UID, root

MAKE = {
    "ext4": "truncate -s 32M {image}; mkfs.ext4 -q {image}; mount -o loop {image} {point}",
    "xfs": "truncate -s 300M {image}; mkfs.xfs -q {image}; mount -o loop {image} {point}",
    "btrfs": "truncate -s 120M {image}; mkfs.btrfs -q {image}; mount -o loop {image} {point}",
    "tmpfs": "mount -t tmpfs tmpfs {point}",
    "overlay": "mkdir -p {image}/{{l,u,w}}; mount -t overlay -o lowerdir={image}/l,upperdir={image}/u,workdir={image}/w overlay {point}",
}


def mount(home, kind, make=None):
    point, image = home.path / "disk", "/run/image"
    root(f"modprobe -a loop ext4 xfs btrfs; modprobe -q crc32c_generic || true; rm -rf {image}; mkdir {point}; "
         f"{(make or MAKE[kind]).format(image=image, point=point)}; chown {UID} {point}")
    return point


@pytest.fixture(params=MAKE)
def disk(request, home):
    point = mount(home, request.param)
    for name in "top/store/key", "top/store/linked", "token", "plain":
        home.write(point / name)
    home.bare("cd ~/disk; ln top/store/linked early-link")
    home.settings(denying("~/disk/top/store", "~/disk/token", "~/disk/later/token", "~/disk/**/.env"))
    return point


def test_names_and_identities_hold_whatever_the_host_does(home, sessions, disk):
    shell = sessions.start()
    for change, names in [
        ("true", ["token", "top/store/key", "early-link"]),
        ("echo new >new; mv new token; mkdir -p later a/b/c; echo x >later/token; echo x >a/b/c/.env",
         ["token", "later/token", "a/b/c/.env"]),
        ("echo x >top/store/late; ln top/store/late late-link; ln token token-link", ["late-link", "token-link"]),
        ("mv token token.bak; mv top/store/key moved-out", ["token.bak", "moved-out"]),
        ("mv top renamed; echo x >renamed/store/later", ["renamed/store/late", "renamed/store/later"]),
        ("mv renamed/store vault; echo x >vault/last", ["vault/later", "vault/last", "early-link"]),
    ]:
        home.bare(f"cd ~/disk; {change}")
        for name in names:
            shell.refuses(f"cat ~/disk/{name}")
    root("sync; echo 2 >/proc/sys/vm/drop_caches")
    shell.refuses("cat ~/disk/late-link")
    # A new file can get a denied one's inode number.
    home.bare("cd ~/disk; rm token.bak token-link moved-out; touch fresh{1..5}")
    shell.allows("cat ~/disk/plain ~/disk/fresh*")


def test_a_mount_namespace_of_the_session_s_own_changes_nothing(home, sessions, disk):
    shell = sessions.start()
    home.write(disk / "later/token")
    home.bare("mkdir alias; touch file")
    for script in [
        "mount --bind ~/disk/top/store alias; cat alias/key",
        "mount --bind ~/disk/token file; cat file",
        "mount --rbind ~/disk alias; cat alias/later/token",
        "mount -t overlay -o lowerdir=$HOME/disk/top:/usr/share overlay alias; cat alias/store/key",
        "access_probe detached ~/disk/top store/key",
        "mount --rbind ~/disk alias; chmod 644 alias/token",
    ]:
        shell.refuses(f"unshare -Urm bash -ec '{script}'")
    shell.allows("unshare -Urm bash -ec 'mount --bind ~/disk alias; cat alias/plain'")


def test_an_overlay_of_the_session_s_own_cannot_change_its_upper_layer(home, sessions):
    home.write("upper/store/key")
    home.bare("cd; mkdir lower work merged")
    mounted = "cd; unshare -Urm bash -ec 'mount -t overlay -o lowerdir=lower,upperdir=upper,workdir=work overlay merged; {}'"
    sessions.start(denying("~/upper/store")).refuses(mounted.format("mv merged/store merged/out"))


@pytest.mark.parametrize("kind", ["ext4", "xfs", "btrfs", "tmpfs"])
def test_opening_by_handle_is_refused(home, sessions, kind):
    point = mount(home, kind)
    home.write(point / "store/key")
    home.write(point / "plain")
    home.settings(denying("~/disk/store"))
    shell = sessions.shell(cgroup=sessions.attach(), uid=0)
    shell.allows(f"access_probe handle {point}/plain {point}")
    for cold in "", "cold":
        shell.refuses(f"access_probe handle {point}/store/key {point} {cold}")


def test_only_the_denied_one_of_two_equal_subvolumes_is_denied(home, sessions):
    point = mount(home, "btrfs")
    root("btrfs -q subvolume create one; echo x >one/key; btrfs -q subvolume snapshot one two", cwd=point)
    assert (point / "one/key").stat().st_ino == (point / "two/key").stat().st_ino
    shell = sessions.start(denying("~/disk/one/key"))
    shell.refuses("cat ~/disk/one/key")
    shell.allows("cat ~/disk/two/key")


def test_another_spelling_on_a_file_system_that_ignores_case_is_denied(home, sessions):
    point = mount(home, "ext4", MAKE["ext4"].replace("-q", "-q -O casefold"))
    root(f"mkdir folded; chattr +F folded; chown {UID} folded", cwd=point)
    home.write(point / "folded/store/key")
    shell = sessions.start(denying("~/disk/folded/store"))
    root("sync; echo 2 >/proc/sys/vm/drop_caches")
    shell.refuses("cat ~/disk/folded/STORE/key")


def test_a_file_system_that_is_mounted_later_is_denied(home, sessions):
    home.bare("mkdir alias")
    shell = sessions.start(denying("~/disk/store"))
    home.write(mount(home, "tmpfs") / "store/key")
    shell.refuses("cat ~/disk/store/key")
    assert shell("mv ~/disk/store ~/disk/out")[0] != 0
    shell.soon_refuses("unshare -Urm bash -ec 'mount --bind ~/disk alias; cat alias/store/key'")


def test_a_file_that_was_moved_away_stays_denied_under_new_settings(home, sessions):
    home.write("token")
    home.write("other")
    shell = sessions.start(denying("~/token"))
    home.bare("mv ~/token ~/moved")
    home.settings(denying("~/other", "~/token"))
    shell.soon_refuses("cat ~/other")
    shell.refuses("cat ~/moved")
    home.settings(denying("~/other"))
    shell.soon_allows("cat ~/moved")


def test_a_glob_has_no_gap_for_a_reader_that_spins(home, sessions):
    shell = sessions.start(denying("**/.env"))
    with shell.spinning_on("a/b/c/.env"):
        home.bare("mkdir -p a/b/c; for i in {1..20}; do echo x >a/b/c/.env; rm a/b/c/.env; done")


def test_a_path_too_deep_to_judge_is_refused(home, sessions):
    steps = "/".join(["d"] * 110)
    home.bare(f"for i in {{1..10}}; do mkdir -p {steps}; cd {steps}; done; echo x >file")
    sessions.start().refuses(f"for i in {{1..10}}; do cd {steps}; done; cat file")
