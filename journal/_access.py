"""Whose a new file or folder is. It follows the folder around it, and is otherwise private."""

import os
from contextlib import suppress
from pathlib import Path
from stat import S_IRGRP, S_IROTH, S_ISDIR, S_ISGID, S_IXGRP


def inherit(file: int, folder: Path, *, group: bool = True) -> None:
    """Give it only what we have just created, or a link could make root give away any file."""
    with suppress(OSError):  # Some file systems have neither owners nor modes.
        around = os.stat(folder)
        if os.geteuid() == 0 != around.st_uid:
            os.fchown(file, around.st_uid, around.st_gid)
        # A plain mkdir lets everyone read, and that is not a choice to share.
        chosen = around.st_mode & S_ISGID or not around.st_mode & S_IROTH
        if group and chosen and around.st_mode & S_IRGRP:
            if (ours := os.fstat(file)).st_gid != around.st_gid:
                os.fchown(file, -1, around.st_gid)
            more = S_IXGRP | (around.st_mode & S_ISGID) if S_ISDIR(ours.st_mode) else 0
            os.fchmod(file, ours.st_mode | S_IRGRP | more)
