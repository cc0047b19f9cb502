"""What Ethernet itself adds to a capture: VLAN tags, and the frames that pause a link."""

from struct import Struct
from typing import NamedTuple

from mrclab.hosts.captured import Section

HEADER_BYTES = 14
MAC_CONTROL = b"\x88\x08"

_TYPE_AT = 12
_TAG = Struct("!HH")  # type; priority, drop eligibility and VLAN
_TAG_TYPES = (b"\x81\x00", b"\x88\xa8", b"\x91\x00")  # 802.1Q, 802.1ad, and stacking as it was before 802.1ad
_PAUSE, _PFC = 0x0001, 0x0101
_WORD = Struct("!H")
_PFC_BODY = Struct("!xB8H")  # a bit for each priority that it speaks of; a time for each


class Tag(NamedTuple):
    type: int
    priority: int
    drop_eligible: int
    vlan: int

    def section(self) -> Section:
        fields = {"type": hex(self.type), "priority": self.priority, "drop eligible": self.drop_eligible}
        return "VLAN", [*fields.items(), ("id", self.vlan)]


def untagged(frame: bytes) -> tuple[bytes, list[Tag]]:
    """The frame without its VLAN tags, and the tags, outermost first."""
    at, tags = _TYPE_AT, []
    while frame[at : at + 2] in _TAG_TYPES and len(frame) >= at + _TAG.size:
        kind, word = _TAG.unpack_from(frame, at)
        tags.append(Tag(kind, word >> 13, (word >> 12) & 1, word & 0xFFF))
        at += _TAG.size
    return (frame[:_TYPE_AT] + frame[at:] if tags else frame), tags


def _pauses(frame: bytes) -> tuple[str, dict[str, int]] | None:
    """The protocol, and the time in quanta for each thing that it stops. None if it is no kind of pause."""
    (opcode,), body = _WORD.unpack_from(frame, HEADER_BYTES), HEADER_BYTES + _WORD.size
    if opcode == _PAUSE:
        return "Pause", {"the link": _WORD.unpack_from(frame, body)[0]}
    if opcode == _PFC:
        enabled, *times = _PFC_BODY.unpack_from(frame, body)
        return "PFC", {f"priority {n}": quanta for n, quanta in enumerate(times) if (enabled >> n) & 1}
    return None


def control_summary(frame: bytes) -> tuple[str, str]:
    """The protocol and the gist of an untagged MAC control frame."""
    if (found := _pauses(frame)) is None:
        return "Ethernet", f"MAC control, opcode 0x{frame[HEADER_BYTES : HEADER_BYTES + 2].hex()}"
    protocol, times = found
    orders = [f"pause {what} for {n} quanta" if n else f"resume {what}" for what, n in times.items()]
    return protocol, ", ".join(orders) or "names no priority"


def control_section(frame: bytes) -> Section:
    protocol, times = _pauses(frame) or ("MAC control", {})
    return protocol, [
        ("opcode", f"0x{frame[HEADER_BYTES : HEADER_BYTES + 2].hex()}"),
        *((what, f"{n} quanta of 512 bit times" if n else "0  (resume)") for what, n in times.items()),
    ]
