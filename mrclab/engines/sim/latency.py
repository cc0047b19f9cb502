"""Timing a sample of data packets, from the sender's port to the receiver's."""

from random import Random

from mrclab.fabric.dscp import Dscps
from mrclab.hosts.wire import is_data

MOST_SAMPLES = 10_000
# The end of the payload and the iCRC: no switch changes them, but a trim removes them.
_TAIL = slice(-12, None)


class LatencySampler:
    """Every packet has the same chance. When there are too many, the chance is halved, for those taken too."""

    def __init__(self, seed: int, dscps: Dscps) -> None:
        self._rng, self._dscps = Random(f"{seed} latency"), dscps
        self._chance = 1.0
        self._sent: dict[bytes, tuple[float, float]] = {}  # when, and its draw
        self._arrived: list[tuple[float, float]] = []  # how long after, and its draw

    def on_send(self, frame: bytes, now: float) -> None:
        if (draw := self._rng.random()) < self._chance and is_data(frame, self._dscps):
            self._sent[frame[_TAIL]] = now, draw

    def on_arrival(self, frame: bytes, now: float) -> None:
        if (sent := self._sent.pop(frame[_TAIL], None)) and sent[1] < self._chance:
            self._arrived.append((now - sent[0], sent[1]))
            if len(self._arrived) > MOST_SAMPLES:
                self._chance /= 2
                self._arrived = [each for each in self._arrived if each[1] < self._chance]

    def seconds(self) -> list[float]:
        return sorted(round(seconds, 12) for seconds, _ in self._arrived)
