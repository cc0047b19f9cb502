"""Where the Wireshark dissector is, and where Wireshark looks for it."""

import os
import sys
from pathlib import Path

from mrclab.errors import InputError

SCRIPT = Path(__file__).with_name("mrc.lua")
SIGNATURE = b"-- mrclab's Wireshark dissector"


def plugin_folder() -> Path:
    if sys.platform == "win32":
        return Path(os.environ["APPDATA"], "Wireshark", "plugins")
    return Path.home() / ".local/lib/wireshark/plugins"


def installed_path() -> Path:
    return plugin_folder() / SCRIPT.name


def install() -> Path:
    """A different file of that name stays, even if it began as ours: it may hold the user's changes."""
    path, script = installed_path(), SCRIPT.read_bytes()
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        if not os.path.lexists(path):
            with path.open("xb") as file:
                file.write(script)
        held = path.read_bytes()
    except OSError as error:
        raise InputError(f"cannot write {path}: {error.strerror}. Load {SCRIPT} with -X instead.") from None
    if held != script:
        what = "an edited or older copy" if held.startswith(SIGNATURE) else "some other script"
        raise InputError(f"{path} is {what}, and was left as it is. Move it away, then install again.")
    return path
