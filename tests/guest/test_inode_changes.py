"""Changes to a write-denied file's inode that do not open it for writing."""

import ctypes
import errno
import os
import struct

from support.machine import UID, libc, root

SYS_FILE_SETATTR = 469
ACL_NAME = "system.posix_acl_access"
# Version 2, then (tag, permissions, ID) for the owner, user 1, the group, the mask and others.
ACL = struct.pack("<I" + "HHi" * 5, 2, 1, 6, -1, 2, 4, 1, 4, 4, -1, 16, 4, -1, 32, 4, -1)
PYTHON = "/usr/bin/python3 -S -c"
# Sets FS_XFLAG_NODUMP in a struct file_attr.
FILE_SETATTR = f"""{PYTHON} 'import ctypes, os, sys
attributes = (ctypes.c_uint64 * 3)(0x80)
if ctypes.CDLL(None, use_errno=True).syscall({SYS_FILE_SETATTR}, -100, sys.argv[1].encode(), attributes, ctypes.c_size_t(24), 0):
    sys.exit(os.strerror(ctypes.get_errno()))'"""


def has_file_setattr():
    libc.syscall(SYS_FILE_SETATTR, -1, None, None, ctypes.c_size_t(0), 0)
    return ctypes.get_errno() != errno.ENOSYS


def test_acl_of_write_denied_file_cannot_be_set_or_removed(home, sessions):
    for name in "protected", "plain":
        os.setxattr(home.write(f"project/{name}"), ACL_NAME, ACL)
    shell = sessions.start({"filesystem": {"denyWrite": [str(home.project / "protected")]}})
    for call in f'setxattr(sys.argv[1], "{ACL_NAME}", bytes.fromhex("{ACL.hex()}"))', f'removexattr(sys.argv[1], "{ACL_NAME}")':
        command = f"{PYTHON} 'import os, sys; os.{call}'"
        shell.allows(f"{command} plain")
        shell.refuses(f"{command} protected")


def test_flags_and_generation_of_write_denied_file_cannot_be_changed(home, sessions):
    disk = home.path / "disk"
    # With metadata checksums, ext4 refuses every change of a generation.
    root(f"""modprobe -a loop ext4; rm -rf /run/image; truncate -s 32M /run/image; mkfs.ext4 -q -O ^metadata_csum /run/image
             mkdir {disk}; mount -o loop /run/image {disk}; chown {UID} {disk}""")
    protected, plain = home.write(disk / "protected"), home.write(disk / "plain")
    shell = sessions.start({"filesystem": {"denyWrite": [str(protected)]}})
    commands = ["chattr +A", "chattr -p 0", "chattr -v 7"]
    if has_file_setattr():
        commands.insert(0, FILE_SETATTR)
    for command in commands:
        shell.allows(f"{command} {plain}")
        shell.refuses(f"{command} {protected}")
    shell.allows(f"lsattr {protected}")
