"""Priority flow control (IEEE 802.1Qbb): its frames, and the sizes of a switch's buffer."""

from struct import Struct

from pydantic import Field

from mrclab.fabric.addresses import PORT_MAC
from mrclab.fabric.graph import Fabric, Wire
from mrclab.inputs.schema import Spec
from mrclab.inputs.units import Size

LOSSLESS_PRIORITY = 0  # that of data. The priorities above it are never paused
LONGEST_PAUSE = 0xFFFF  # quanta
QUANTUM_BITS = 512

BUFFER_RTTS = 3  # of each port's traffic
LEAST_BUFFER_FRAMES = 16  # for each port
# One frame is under way at each end, one crosses the threshold, and a NIC has already committed to a few.
HEADROOM_FRAMES = 7

_MAC_CONTROL_ADDRESS = bytes.fromhex("0180c2000001")
_TYPE_AND_OPCODE = bytes.fromhex("88080101")
_BODY = Struct("!H8H26x")  # a bit for each priority that it speaks of; a time for each; padding


def pause_frame(quanta: int) -> bytes:
    """Stops the lossless priority for that long. With 0, it starts again at once."""
    times = [quanta if priority == LOSSLESS_PRIORITY else 0 for priority in range(8)]
    return _MAC_CONTROL_ADDRESS + PORT_MAC + _TYPE_AND_OPCODE + _BODY.pack(1 << LOSSLESS_PRIORITY, *times)


def pause_s(frame: bytes, rate_bps: float) -> float | None:
    """For how long a frame stops the lossless priority of a link. None if it says nothing of that."""
    if frame[12:16] != _TYPE_AND_OPCODE or len(frame) < 16 + _BODY.size:
        return None
    enabled, *times = _BODY.unpack_from(frame, 16)
    if not (enabled >> LOSSLESS_PRIORITY) & 1:
        return None
    return int(times[LOSSLESS_PRIORITY]) * QUANTUM_BITS / rate_bps


class Pfc(Spec):
    buffer: Size | None = None  # that a switch's ports share
    alpha: float = Field(1.0, gt=0, le=64)  # an account may hold this many times what is free of it
    headroom: Size | None = None  # of each port, for what arrives after it has asked for a pause

    def buffer_bytes(self, fabric: Fabric, switch: str) -> int:
        if self.buffer is not None:
            return self.buffer
        least = LEAST_BUFFER_FRAMES * fabric.frame_bytes
        rates_bps = (wire.rate_bps for wire in fabric.wires[switch].values())
        return round(sum(max(BUFFER_RTTS * fabric.base_rtt_s * rate / 8, least) for rate in rates_bps))

    def headroom_bytes(self, fabric: Fabric, link: Wire) -> int:
        if self.headroom is not None:
            return self.headroom
        return round(2 * link.delay_s * link.rate_bps / 8) + HEADROOM_FRAMES * fabric.frame_bytes
