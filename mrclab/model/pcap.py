"""Writing captures that Wireshark and scapy read."""

import struct
from pathlib import Path

_NANOSECOND_MAGIC = 0xA1B23C4D
_ETHERNET = 1


class PcapWriter:
    """Buffers frames, and holds no file open: a large fabric has more ports than a process has files."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self._pending = bytearray()
        path.write_bytes(struct.pack("<IHHiIII", _NANOSECOND_MAGIC, 2, 4, 0, 0, 65535, _ETHERNET))

    def write(self, time_s: float, frame: bytes) -> None:
        seconds, nanoseconds = divmod(round(time_s * 1e9), 10**9)
        self._pending += struct.pack("<IIII", seconds, nanoseconds, len(frame), len(frame)) + frame
        if len(self._pending) > 2**16:
            self.flush()

    def flush(self) -> None:
        with self.path.open("ab") as file:
            file.write(self._pending)
        self._pending.clear()
