"""This module carries over to a file's replacement what the system keeps beside its bytes."""

import ctypes
import os
import stat
import sys
from contextlib import suppress
from pathlib import Path

# COPYFILE_ACL and COPYFILE_XATTR, of macOS's copyfile.
_ACL_AND_XATTR = 1 | 4


def copy_attributes(old: Path, new: Path) -> None:
    """Give a new file the permissions, extended attributes and creation time of the one that it will replace.

    Linux cannot set a creation time. Windows hands it on by itself to a file that takes over a name.
    """
    status = old.lstat()
    if sys.platform == "linux":
        # Some disks have no attributes, and some attributes are only the system's to set.
        with suppress(OSError):
            for name in os.listxattr(old):
                with suppress(OSError):
                    os.setxattr(new, name, os.getxattr(old, name))
    elif sys.platform == "darwin":
        # The creation time follows a modification time that is set before it.
        os.utime(new, (status.st_birthtime, status.st_birthtime))
        os.utime(new)
        ctypes.CDLL(None).copyfile(bytes(old), bytes(new), None, _ACL_AND_XATTR)
    new.chmod(stat.S_IMODE(status.st_mode) & 0o777)
