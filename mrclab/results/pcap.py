"""Writing captures that Wireshark and scapy read."""

import struct
from pathlib import Path

from mrclab.errors import InputError, MrclabError

_NANOSECOND_MAGIC = 0xA1B23C4D
_ETHERNET = 1


class PcapWriter:
    """Buffers frames, and holds no file open: a large fabric has more ports than a process has files."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.frames = 0
        self._pending = bytearray()
        try:
            with path.open("xb") as file:
                file.write(struct.pack("<IHHiIII", _NANOSECOND_MAGIC, 2, 4, 0, 0, 65535, _ETHERNET))
        except FileExistsError:
            raise InputError(f"{path} already exists. Choose another name, or remove it.") from None
        except OSError as error:
            raise InputError(f"cannot write {path}: {error.strerror}. Choose another place.") from None

    def write(self, time_s: float, frame: bytes) -> None:
        seconds, nanoseconds = divmod(round(time_s * 1e9), 10**9)
        self._pending += struct.pack("<IIII", seconds, nanoseconds, len(frame), len(frame)) + frame
        self.frames += 1
        if len(self._pending) > 2**16:
            self.flush()

    def flush(self) -> None:
        if not self._pending:
            return
        try:
            with self.path.open("r+b") as file:
                file.seek(0, 2)
                file.write(self._pending)
        except FileNotFoundError:
            pass  # its owner removed it, and frames with no header before them would be of no use
        except OSError as error:
            raise MrclabError(f"cannot write {self.path}: {error.strerror}.") from None
        finally:
            self._pending.clear()
