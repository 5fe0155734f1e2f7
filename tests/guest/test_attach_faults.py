"""attach and the daemon under faults, and what they leave where root's tools can read it."""

import contextlib
import ctypes
import json
import os
import pathlib

import pytest
from support.home import EXAMPLE, SECRET, denying
from support.hunt import hunt
from support.machine import PATH, USER, eventually, root
from support.sessions import CGROUPS, as_root, status_of

PINS = pathlib.Path("/sys/fs/bpf/credguard")


def test_an_attach_that_is_killed_at_any_stage_leaves_the_old_policy_or_the_new(home, sessions):
    home.write("token")
    shell = sessions.start(denying("~/token"))
    home.write("more.json", json.dumps({"sandbox": {"network": {"allowedDomains": ["a.example.com"]}}}))
    before = sorted(PINS.rglob("*"))
    with shell.spinning_on("~/token"):
        for call in "socketpair", "rename":
            root(f"! strace -o /dev/null -e inject={call}:signal=KILL credguard attach --cgroup {shell.cgroup} --user {USER} --settings ~{USER}/more.json")
        eventually(lambda: not list(pathlib.Path("/run/credguard/proxies").glob(f"proxy-{shell.cgroup.stat().st_ino}-*")))
    assert sorted(PINS.rglob("*")) == before
    sessions.detach(shell.cgroup)
    assert sorted(PINS.rglob("*")) == before and not list(CGROUPS.glob(f"credguard-proxy-{shell.cgroup.stat().st_ino}-*"))


def read_records():
    for path in pathlib.Path("/run/credguard/sessions").iterdir():
        with contextlib.suppress(FileNotFoundError):
            yield path.read_text()


def test_a_full_map_refuses_one_more_session_and_keeps_the_others(home, sessions):
    home.write("token")
    shell, late = sessions.start(denying("~/token")), sessions.cgroup()
    # The daemon removes the entries of earlier tests' cgroups, which would free a slot.
    eventually(lambda: all(map(os.path.exists, (json.loads(record)["cgroup"] for record in read_records()))))
    libbpf, before = ctypes.CDLL("libbpf.so.1"), sorted(PINS.rglob("*"))
    tags = libbpf.bpf_obj_get(bytes(PINS / "v1/sessions"))
    keys = [(1 << 63 | number).to_bytes(8, "little") for number in range(4096)]
    try:
        for key in keys:
            libbpf.bpf_map_update_elem(tags, key, (4096).to_bytes(8, "little"), ctypes.c_uint64(0))
        done = sessions.try_attach(late)
    finally:
        for key in keys:
            libbpf.bpf_map_delete_elem(tags, key)
        os.close(tags)
    assert done.returncode == 1 and "4,096 cgroups are guarded already" in done.stderr
    assert sorted(PINS.rglob("*")) == before and str(late) not in as_root("status").stdout
    shell.refuses("cat ~/token")
    sessions.shell(cgroup=sessions.attach(late)).refuses("cat ~/token")


def test_a_link_that_the_map_has_no_room_to_follow_is_not_made(home, sessions):
    store, links = home.write("store/first").parent, home.write("links/free").parent
    shell = sessions.start(denying("~/store"))
    with pytest.raises(OSError, match="No space"):
        for number in range(10_000):
            (store / str(number)).touch()
            os.link(store / str(number), links / str(number))
    assert number >= 2048
    shell.allows("cat ~/links/free")
    shell.refuses(f"cat ~/links/{number - 1}")
    assert "attach again" in as_root("events").stdout
    sessions.detach(shell.cgroup)
    os.link(store / str(number), links / str(number))


def test_a_full_log_changes_no_verdict_and_its_losses_are_counted(home, sessions):
    home.write("token")
    shell = sessions.start(denying("~/token"))
    root("mkdir -p /var/log/credguard; mount -t tmpfs -o size=4k tmpfs /var/log/credguard; head -c 4096 /dev/zero >/var/log/credguard/fill")
    try:
        shell.refuses("cat ~/token")
        eventually(lambda: status_of(shell.cgroup)["dropped"] == 1)
    finally:
        root("umount -l /var/log/credguard")


def test_no_canary_is_in_the_log_the_records_or_the_proxy_s_environment(home, sessions, web):
    home.settings(EXAMPLE, env={"GH_TOKEN": SECRET})
    cgroup = sessions.cgroup()
    attached = sessions.try_attach(cgroup, env={"PATH": PATH, "SSL_CERT_FILE": web.authority, "GH_TOKEN": SECRET})
    joined = as_root("run", "--user", USER, "--cgroup", cgroup, "-c", 'env; curl -siS -H "Authorization: Bearer $GH_TOKEN" https://api.github.com/echo')
    [proxy] = CGROUPS.glob(f"credguard-proxy-{cgroup.stat().st_ino}-*/cgroup.procs")
    found = {"output": attached.stderr + joined.stdout + joined.stderr + as_root("events").stdout + as_root("status", "--json").stdout,
             "proxy": pathlib.Path(f"/proc/{int(proxy.read_text())}/environ").read_bytes()}
    for pattern in "run/credguard*/**/*", "var/log/credguard/*":
        found |= {str(path): path.read_bytes() for path in pathlib.Path("/").glob(pattern) if path.is_file()}
    assert "you sent" in found["output"] and hunt(found, [SECRET]) == []
    sessions.detach(cgroup)
