"""Registered memory: what a remote host may write into, if it has the key."""

from abc import abstractmethod
from random import Random
from typing import TYPE_CHECKING, Any, NamedTuple

from mrclab.errors import InputError
from mrclab.hosts.wire.octets import part

if TYPE_CHECKING:
    from mrclab.hosts.agent import Agent


class Unreachable(Exception):
    """A region's bytes could not be written: its program has gone, or has freed them."""


class Region:
    size = 0  # each kind sets its own
    longest_access = 4096  # the most bytes that it must read or write at once: a packet's

    @abstractmethod
    def read(self, offset: int, length: int) -> bytes:
        raise NotImplementedError(f"{type(self).__name__} must define read")

    @abstractmethod
    def write(self, offset: int, data: bytes) -> None:
        raise NotImplementedError(f"{type(self).__name__} must define write")

    def read_run(self, offset: int, length: int) -> bytes:
        """As `read`, of any length."""
        end, step = offset + length, self.longest_access
        return b"".join([self.read(at, min(step, end - at)) for at in range(offset, end, step)])


class Buffer(Region):
    """Real bytes."""

    longest_access = 2**31

    def __init__(self, data: bytes | int) -> None:
        self.data = bytearray(data)
        self.size = len(self.data)

    def read(self, offset: int, length: int) -> bytes:
        return bytes(self.data[offset : offset + length])

    def write(self, offset: int, data: bytes) -> None:
        self.data[offset : offset + len(data)] = data


_PERIOD = 262_139  # a prime, so that no whole number of packets below that many is a period
_LONGEST_READ = 2**17
_NOISE = Random(0).randbytes(_PERIOD)
_NOISE += _NOISE[:_LONGEST_READ]


class Pattern(Region):
    """Test data of any size that takes no space: each byte follows from its offset and the seed.

    A sender reads from one. The receiver's, with the same seed, checks each packet against what
    belongs at that offset, and keeps track of which bytes it has had.
    """

    longest_access = _LONGEST_READ

    def __init__(self, size: int, seed: int) -> None:
        self.size = size
        self.seed = seed
        self._shift = seed % _PERIOD
        self.wrong_writes = 0  # the wrong bytes, or a place already written
        self._filled = 0  # everything below this is written
        self._islands: dict[int, int] = {}  # start to end, of what is written above it

    def read(self, offset: int, length: int) -> bytes:
        start = (self._shift + offset) % _PERIOD
        return part(_NOISE, start, start + length)

    def write(self, offset: int, data: bytes) -> None:
        if not _NOISE.startswith(data, (self._shift + offset) % _PERIOD):
            self.wrong_writes += 1
        elif offset == self._filled:
            filled = offset + len(data)
            while self._islands and (end := self._islands.pop(filled, None)) is not None:
                filled = end
            self._filled = filled
        elif offset < self._filled or offset in self._islands:
            self.wrong_writes += 1
        else:
            self._islands[offset] = offset + len(data)

    def holds(self, size: int) -> bool:
        """Whether exactly the first `size` bytes were written, each once and each right."""
        return self._filled == size and not self._islands and not self.wrong_writes

    # A compiled class must say how it is pickled.

    def __getstate__(self) -> dict[str, Any]:
        names = ("size", "seed", "_shift", "wrong_writes", "_filled", "_islands")
        return {name: getattr(self, name) for name in names} | getattr(self, "__dict__", {})

    def __setstate__(self, state: dict[str, Any]) -> None:
        for name, value in state.items():
            setattr(self, name, value)


class WatchedPattern(Pattern):
    """Also notes where its first packets landed, so that a report can show memory filling."""

    WATCHED = 800

    def __init__(self, size: int, seed: int) -> None:
        super().__init__(size, seed)
        self.offsets: list[int] = []

    def write(self, offset: int, data: bytes) -> None:
        if len(self.offsets) < self.WATCHED:
            self.offsets.append(offset)
        super().write(offset, data)


def watched_offsets(agent: "Agent", key: int) -> list[int]:
    region = agent.nic.memory.region(key)
    return region.offsets if isinstance(region, WatchedPattern) else []


class RemoteRegion(NamedTuple):
    """What a peer must be told before it can write."""

    address: int
    key: int
    size: int


class Memory:
    def __init__(self, rng: Random) -> None:
        self._rng = rng
        self._regions: dict[int, tuple[int, Region]] = {}
        self._next_address = 0x7F00_0000_0000

    def register(self, region: Region) -> RemoteRegion:
        while (key := self._rng.getrandbits(32)) in self._regions:
            pass
        address = self._next_address
        self._next_address += (region.size + 0x1FFF) & ~0xFFF  # whole pages, and a gap
        self._regions[key] = address, region
        return RemoteRegion(address, key, region.size)

    def register_as(self, region: Region, address: int, key: int) -> bool:
        """With a program's own choice of address and key. False if the key is taken."""
        return self._regions.setdefault(key, (address, region))[1] is region

    def region(self, key: int) -> Region:
        if key not in self._regions:
            raise InputError("that memory is not registered on this host. Register it first.")
        return self._regions[key][1]

    def deregister(self, key: int) -> None:
        self._regions.pop(key, None)

    def place(self, key: int, address: int, payload: bytes) -> bool:
        """Write, if the key is known and every byte lies inside its region."""
        registered = self._regions.get(key)
        if registered is None:
            return False
        base, region = registered
        offset = address - base
        if offset < 0 or offset + len(payload) > region.size:
            return False
        try:
            region.write(offset, payload)
        except Unreachable:
            return False
        return True

    def place_run(self, key: int, address: int, payload: bytes) -> bool:
        """As `place`, of any length."""
        if key not in self._regions:
            return False
        step = self._regions[key][1].longest_access
        return all(
            self.place(key, address + at, payload[at : at + step]) for at in range(0, len(payload), step)
        )
