"""The agent's messages as a C header. It is written at each build, so it cannot drift from `protocol`."""

import re
from collections.abc import Iterator
from struct import Struct

from mrclab.hosts.programs import protocol
from mrclab.hosts.programs.protocol import FIELDS, Kind, Status

_TYPES = {"I": "uint32_t", "Q": "uint64_t", "d": "double", "?": "uint8_t", "s": "uint8_t"}
_CONSTANTS = ("VERSION", "MAX_WRITE_BYTES", "QPNS_PER_PROGRAM")
_FIELD_NAMES = {
    Kind.HELLO: "version",
    Kind.REGISTER: "key address size pointer",
    Kind.DEREGISTER: "key",
    Kind.CONNECT: "qpn psn peer_qpn peer_psn",
    Kind.SET_PSN: "qpn psn",
    Kind.WRITE: "qpn id address key has_immediate immediate",
    Kind.RECEIVE: "qpn id",
    Kind.CLOSE: "qpn",
    Kind.WELCOME: "is_virtual first_qpn qpns mtu seed rate_bps now_s base_rtt_s address",
    Kind.COMPLETION: "qpn is_receive id size has_immediate immediate status",
}


def protocol_header() -> str:
    lines = [
        "#pragma once",
        "#include <stdint.h>",
        '_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the messages are little-endian");',
        *(f"#define {name} {getattr(protocol, name)}u" for name in _CONSTANTS),
        "enum kind {",
        *(f"    KIND_{kind.name} = {kind.value}," for kind in Kind),
        "};",
        "enum status {",
        *(f"    STATUS_{status.name} = {status.value}," for status in Status),
        "};",
        *_struct("message_header", protocol.HEADER, "kind length"),
    ]
    for kind, names in _FIELD_NAMES.items():
        lines += _struct(f"{kind.name.lower()}_fields", FIELDS[kind], names)
    return "\n".join([*lines, ""])


def _struct(name: str, layout: Struct, field_names: str) -> Iterator[str]:
    yield f"struct __attribute__((packed)) {name} {{"
    codes = re.findall(r"(\d*)(\D)", layout.format.removeprefix("<"))
    for field, (length, code) in zip(field_names.split(), codes, strict=True):
        yield f"    {_TYPES[code]} {field}{f'[{length}]' if length else ''};"
    yield "};"
