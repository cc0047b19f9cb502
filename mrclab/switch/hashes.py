"""The hash and checksum algorithms, under BMv2's names."""

import binascii
import zlib
from collections.abc import Callable
from functools import partial, reduce
from operator import xor
from typing import NamedTuple


def _crc16_table_entry(value: int) -> int:
    for _ in range(8):
        value = value >> 1 ^ (0xA001 if value & 1 else 0)
    return value


_CRC16_TABLE = [_crc16_table_entry(byte) for byte in range(256)]


def _crc16(data: bytes) -> int:
    crc = 0
    for byte in data:
        crc = crc >> 8 ^ _CRC16_TABLE[(crc ^ byte) & 0xFF]
    return crc


def _internet_checksum(data: bytes) -> int:
    # 2**16 is 1 modulo 0xFFFF, so the remainder is the ones' complement sum of the 16-bit words.
    number = int.from_bytes(data) << 8 * (len(data) % 2)
    return -number % 0xFFFF if number else 0xFFFF


def _xor_words(size: int, data: bytes) -> int:
    words = (int.from_bytes(data[i : i + size].ljust(size, b"\0")) for i in range(0, len(data), size))
    return reduce(xor, words, 0)


class Algorithm(NamedTuple):
    function: Callable[[bytes], int]
    width: int


# The custom CRCs keep their default polynomials, which only BMv2's Thrift interface can change.
ALGORITHMS = {
    "crc16": Algorithm(_crc16, 16),
    "crc16_custom": Algorithm(_crc16, 16),
    "crc32": Algorithm(zlib.crc32, 32),
    "crc32_custom": Algorithm(zlib.crc32, 32),
    "crcCCITT": Algorithm(lambda data: binascii.crc_hqx(data, 0xFFFF), 16),
    "csum16": Algorithm(_internet_checksum, 16),
    "cksum16": Algorithm(_internet_checksum, 16),
    "xor16": Algorithm(partial(_xor_words, 2), 16),
    "xor32": Algorithm(partial(_xor_words, 4), 32),
    "identity": Algorithm(lambda data: int.from_bytes(data[:8]), 64),
}
