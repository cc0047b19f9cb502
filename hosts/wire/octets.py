"""Reading, packing and checking raw bytes. Numbers are big-endian, and a word has 32 bits.

The compiled build takes `octets.pyx` in place of this file, so the two must do the same.
"""

from struct import Struct

from zlib_ng.zlib_ng import crc32

_U16, _U32, _U64 = Struct("!H"), Struct("!I"), Struct("!Q")
_TWO_WORDS, _FIVE_WORDS = Struct("!2I"), Struct("!5I")


def u16(data: bytes, at: int) -> int:
    number: int = _U16.unpack_from(data, at)[0]
    return number


def u32(data: bytes, at: int) -> int:
    number: int = _U32.unpack_from(data, at)[0]
    return number


def u64(data: bytes, at: int) -> int:
    number: int = _U64.unpack_from(data, at)[0]
    return number


def part(data: bytes, start: int, end: int) -> bytes:
    return data[start:end]


def two_words(first: int, second: int) -> bytes:
    return _TWO_WORDS.pack(first, second)


def five_words(first: int, second: int, third: int, fourth: int, fifth: int) -> bytes:
    return _FIVE_WORDS.pack(first, second, third, fourth, fifth)


def crc(data: bytes, start: int, end: int, ones: bytes, before: int) -> int:
    """The CRC-32 of `data[start:end]`, going on from the CRC `before`.

    The bits that are set in `ones` count as set in its first bytes.
    """
    rest = start + len(ones)
    if not 0 <= start <= rest <= end <= len(data):
        raise ValueError("the CRC's range is outside the data")
    masked = int.from_bytes(data[start:rest]) | int.from_bytes(ones)
    return crc32(data[rest:end], crc32(masked.to_bytes(len(ones)), before))


def join_with_crc(parts: tuple[bytes, ...], start: int, ones: bytes, before: int) -> bytes:
    """The parts, and then their `crc` from `start` on, with its lowest byte first."""
    data = b"".join(parts)
    return data + crc(data, start, len(data), ones, before).to_bytes(4, "little")
