"""Recording both directions of a link."""

from pathlib import Path

from mrclab.engines.mininet import linux
from mrclab.model.errors import MrclabError
from mrclab.model.pcap import PcapWriter

MAX_FRAME_BYTES = 16384


class Capture:
    """Listens on a switch's interface, which never goes down. Times are on the engine's clock."""

    def __init__(self, interface: str, path: Path, epoch_s: float) -> None:
        self.socket = linux.packet_socket(interface)
        linux.stamp_arrivals(self.socket)
        self._epoch_s = epoch_s
        self._missed = 0
        self._unflushed = False
        try:
            path.parent.mkdir(parents=True, exist_ok=True)
            self._writer = PcapWriter(path)
        except OSError as error:
            raise MrclabError(f"cannot write {path}: {error.strerror}.") from None

    def read(self, flush: bool = False) -> None:
        try:
            for seen_s, frame, _ in linux.stamped_frames(self.socket, MAX_FRAME_BYTES):
                self._writer.write(max(seen_s - self._epoch_s, 0.0), frame)
                self._unflushed = True
            if flush and self._unflushed:
                self._writer.flush()
                self._unflushed = False
        except OSError as error:
            raise MrclabError(f"cannot write {self._writer.path}: {error.strerror}.") from None

    def missed(self) -> int:
        self._missed += linux.take_drops(self.socket)
        return self._missed
