"""Telling apart the frames of several transports on one host: by UDP port, and then by opcode."""

from collections.abc import Sequence

from mrclab.errors import InputError
from mrclab.hosts import wire
from mrclab.hosts.captured import BthReader
from mrclab.hosts.transport import Transport, transport_class
from mrclab.spec.transport import TransportSpec


def udp_port(spec: TransportSpec) -> int | None:
    """None if a plug-in does not say."""
    port = spec.params.get("udp_port", transport_class(spec).default_udp_port)
    return None if port is None else int(port)


def ports_and_opcodes(spec: TransportSpec) -> set[tuple[int, int]]:
    """Those that its frames may have."""
    if (port := udp_port(spec)) is None:
        raise InputError(
            f"{spec.label} cannot share a fabric, since nothing tells its frames from others. "
            "Give its class a `default_udp_port`."
        )
    reader = transport_class(spec).frame_reader
    return {(port, opcode) for opcode in (reader.opcodes if isinstance(reader, BthReader) else range(256))}


class Sorter:
    def __init__(self, transports: Sequence[Transport]) -> None:
        self._first = transports[0]
        self._owners = {key: each for each in transports for key in ports_and_opcodes(each.spec)}

    def owner(self, frame: bytes) -> Transport:
        """A frame of no transport goes to the first, which ignores it or counts it."""
        key = wire.port_and_opcode(frame)
        return self._owners.get(key, self._first) if key else self._first
