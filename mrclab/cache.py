"""Where mrclab keeps what it has built."""

import os
from pathlib import Path


def cache_folder() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path("~/.cache").expanduser()).absolute() / "mrclab"


def is_another_users(folder: Path) -> bool:
    """Under sudo, HOME can still be the user's. Folders that root made there would lock the user out."""
    if not hasattr(os, "geteuid") or os.geteuid() != 0:
        return False
    return next(place for place in (folder, *folder.parents) if place.exists()).stat().st_uid != 0
