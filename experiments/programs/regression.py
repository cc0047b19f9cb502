"""Data-parallel training with NumPy alone. Each host has its own examples, and all sum their gradients round a ring."""

import os
import sys
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from mrclab import verbs

FEATURES, CLASSES, EXAMPLES = 1024, 32, 64  # the examples are per host
STEPS, COMPUTE_S = 6, 50e-6

Values = NDArray[np.float64]
Exchange = Callable[[Values], Values]


def all_reduce(values: Values, rank: int, hosts: int, exchange: Exchange) -> Values:
    """The sum of every host's values. `exchange` sends a chunk to the next host, and gives the previous host's."""
    chunks = np.array_split(values, hosts)
    # <lab 9: reduce>
    for turn in range(hosts - 1):
        arrived = exchange(chunks[(rank - turn) % hosts])
        chunks[(rank - turn - 1) % hosts] = chunks[(rank - turn - 1) % hosts] + arrived
    # </lab>
    # <lab 9: gather>
    for turn in range(hosts - 1):
        chunks[(rank - turn) % hosts] = exchange(chunks[(rank + 1 - turn) % hosts])
    # </lab>
    return np.concatenate(chunks)


class Ring:
    """A queue pair to the next host, and one from the previous."""

    def __init__(self, device: verbs.Device, rank: int, hosts: int, most_bytes: int) -> None:
        # The previous host can be as many chunks ahead as there are hosts, and must not overwrite one that is unread.
        self.slots, self.slot_bytes, self.turn = hosts + 1, most_bytes, 0
        self.inbox = bytearray(self.slots * most_bytes)
        region = device.register(self.inbox)
        self.out, self.into = device.create_qp(), device.create_qp()
        cards = device.meet({"out": self.out.endpoint, "in": self.into.endpoint, "inbox": region.remote})
        self.next = cards[(rank + 1) % hosts]
        self.out.connect(self.next["in"])
        self.into.connect(cards[rank - 1]["out"])
        self.into.post_receive(self.slots)
        device.meet()  # nobody writes until all are ready

    def exchange(self, chunk: Values) -> Values:
        """An RDMA Write lands unnoticed. Its immediate value is what tells the receiver, here of the length."""
        offset = self.turn % self.slots * self.slot_bytes
        self.turn += 1
        self.out.post_write(chunk.tobytes(), self.next["inbox"], target_offset=offset, immediate=len(chunk))
        (sent,), (arrived,) = self.out.wait(), self.into.wait()
        if sent.error or arrived.error:
            raise SystemExit(sent.error or arrived.error)
        self.into.post_receive(1)
        return np.frombuffer(self.inbox, np.float64, arrived.immediate or 0, offset).copy()


def examples_of(rank: int) -> tuple[Values, Values]:
    """Made-up points round each class's centre, and their labels, with a 1 in the column of the class."""
    centres = np.random.default_rng(0).normal(size=(CLASSES, FEATURES)) / 8
    rng = np.random.default_rng(rank + 1)
    classes = rng.integers(CLASSES, size=EXAMPLES)
    return centres[classes] + rng.normal(size=(EXAMPLES, FEATURES)) / 4, np.eye(CLASSES)[classes]


def loss_and_gradient(weights: Values, points: Values, labels: Values) -> Values:
    """Of softmax regression, as one row: the loss, then its gradient for each weight."""
    odds = np.exp(points @ weights)
    chances = odds / odds.sum(axis=1, keepdims=True)
    loss = -np.log((chances * labels).sum(axis=1)).mean()
    return np.append(loss, points.T @ (chances - labels) / len(points))


def main(learning_rate: float = 0.5) -> None:
    rank, hosts = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    device, weights, examples = verbs.open_device(), np.zeros((FEATURES, CLASSES)), examples_of(rank)
    ring = Ring(device, rank, hosts, weights.nbytes + 8)
    for _ in range(STEPS):
        device.sleep(COMPUTE_S)  # in the simulator, computing takes no time unless it is declared
        mean = all_reduce(loss_and_gradient(weights, *examples), rank, hosts, ring.exchange) / hosts
        weights -= learning_rate * mean[1:].reshape(weights.shape)
        device.record("loss", mean[0])
        device.end_step()
    print(
        f"{device.host} ends with a loss of {mean[0]:.6f}, and weights whose squares sum to {(weights**2).sum():.6f}."
    )


if __name__ == "__main__":
    main(*map(float, sys.argv[1:]))
