"""Making folders for results. Under sudo, they end up the property of the user who typed it."""

import atexit
import contextlib
import errno
import os
from pathlib import Path


def new_folders(folder: Path) -> None:
    """With any parents that are missing. Otherwise a `runs/` of root's would stop the user's next run."""
    missing = [path for path in (folder.absolute(), *folder.absolute().parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    owner = [os.environ.get(name, "") for name in ("SUDO_UID", "SUDO_GID")]
    if missing and all(number.isdecimal() for number in owner) and os.geteuid() == 0:
        atexit.register(_hand_over, missing[-1], int(owner[0]), int(owner[1]))


def _hand_over(top: Path, user: int, group: int) -> None:
    for path in (top, *top.rglob("*")):
        with contextlib.suppress(OSError):
            os.chown(path, user, group, follow_symlinks=False)


def remedy(error: OSError) -> str:
    """For a write that failed."""
    is_full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
    return f"{'Free some space' if is_full else 'Check who owns it'}, or choose another place with --out."
