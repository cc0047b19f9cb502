"""Classic BPF programs over Ethernet frames. Unlike eBPF they need no privilege, and unlike netem they
are in nearly every kernel."""

import ctypes
import math
import socket
import struct
from collections.abc import Collection
from typing import NamedTuple

from mrclab.fabric.dscp import DEFAULT_DSCPS, Dscps
from mrclab.faults.plant import Loss

_LOAD_WORD, _LOAD_HALF, _LOAD_LENGTH, _AND, _RETURN = 0x20, 0x28, 0x80, 0x54, 0x06
_IF_EQUAL, _IF_AT_LEAST, _IF_ANY_BIT = 0x15, 0x35, 0x45
_INTERFACE_WORD, _RANDOM_WORD = 0xFFFFF008, 0xFFFFF038  # not in the frame: the kernel supplies them
DESTINATION_AT = 38
_LENGTH_BITS = 14
_MAX_LISTED_INTERFACES = 200  # a jump reaches 255 instructions
_SO_ATTACH_FILTER = 26


class Instruction(NamedTuple):
    code: int
    k: int = 0
    skip_if_true: int = 0
    skip_if_false: int = 0


Code = list[Instruction]


def verdict(value: int) -> Code:
    return [Instruction(_RETURN, value)]


MATCH = verdict(0xFFFFFFFF)
NO_MATCH = verdict(0)


def _if_high_priority(dscps: Dscps, then: Code) -> Code:
    """Falls through for other frames."""
    count = len(dscps.high_priority)
    tests = [
        Instruction(_IF_EQUAL, dscp << 6, count - place, len(then) if place == count else 0)
        for place, dscp in enumerate(sorted(dscps.high_priority), 1)
    ]
    return [Instruction(_LOAD_HALF, 14), Instruction(_AND, 0x3F << 6), *tests, *then]


def high_priority(dscps: Dscps = DEFAULT_DSCPS) -> Code:
    return _if_high_priority(dscps, MATCH) + NO_MATCH


def _match_with_chance(chance: float) -> Code:
    if (threshold := round(chance * 2**32)) >= 2**32:
        return MATCH
    return [Instruction(_LOAD_WORD, _RANDOM_WORD), Instruction(_IF_AT_LEAST, threshold, 1), *MATCH]


def lost_frames(loss: Loss) -> Code:
    if not loss.ber:
        return _match_with_chance(loss.fraction) + NO_MATCH
    # There is no power function. But a frame is a run of 2**n bytes for each bit n of its length,
    # and it survives if every run does.
    code = []
    for bit in range(_LENGTH_BITS):
        draw = _match_with_chance(-math.expm1((8 << bit) * math.log1p(-loss.ber)) if loss.ber < 1 else 1)
        code += [Instruction(_LOAD_LENGTH), Instruction(_IF_ANY_BIT, 1 << bit, 0, len(draw)), *draw]
    return code + NO_MATCH


def only_if_addressed(prefix: bytes, code: Code) -> Code:
    """As `code`, for the frames whose outermost IPv6 destination starts with these pairs of bytes."""
    tests = []
    for at in range(0, len(prefix), 2):
        wanted = int.from_bytes(prefix[at : at + 2])
        tests += [Instruction(_LOAD_HALF, DESTINATION_AT + at), Instruction(_IF_EQUAL, wanted, 1), *NO_MATCH]
    return tests + code


def possible_data(indexes: Collection[int], keep_bytes: int, dscps: Dscps = DEFAULT_DSCPS) -> Code:
    """For a socket: the start of each low-priority frame on those interfaces, or on all if they are many."""
    code = _if_high_priority(dscps, NO_MATCH)
    if len(indexes) <= _MAX_LISTED_INTERFACES:
        code.append(Instruction(_LOAD_WORD, _INTERFACE_WORD))
        code += [Instruction(_IF_EQUAL, index, len(indexes) - place) for place, index in enumerate(indexes)]
        code += NO_MATCH
    return code + verdict(keep_bytes)


def short_frames(most_bytes: int) -> Code:
    return [Instruction(_LOAD_LENGTH), Instruction(_IF_AT_LEAST, most_bytes + 1, 1), *MATCH, *NO_MATCH]


def as_bytes(code: Code) -> bytes:
    return b"".join([struct.pack("HBBI", i.code, i.skip_if_true, i.skip_if_false, i.k) for i in code])


def as_text(code: Code) -> str:
    """As tc reads it."""
    return ",".join([str(len(code)), *(f"{i.code} {i.skip_if_true} {i.skip_if_false} {i.k}" for i in code)])


def attach(sock: socket.socket, code: Code) -> None:
    memory = ctypes.create_string_buffer(as_bytes(code))
    program = struct.pack("HP", len(code), ctypes.addressof(memory))
    sock.setsockopt(socket.SOL_SOCKET, _SO_ATTACH_FILTER, program)
