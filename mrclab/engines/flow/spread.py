"""How a transport spreads a connection over the fabric, and the state of the fabric that it sees."""

from abc import ABC, abstractmethod

import numpy as np

from mrclab.engines.flow.arrays import NONE, Flags, Floats, Ints, Matrix
from mrclab.engines.flow.limits import LOCAL, Rows
from mrclab.engines.flow.network import Network
from mrclab.engines.flow.streams import Connections


class Condition:
    """Of the links. Each list of wires is sorted."""

    def __init__(self, network: Network) -> None:
        self.capacity: Floats = network.rates.copy()
        self.altered = NONE  # those whose capacity is not their rate
        self.dark = NONE  # hosts' wires up that have no carrier
        self.withdrawn = NONE  # those that routing avoids, both ways


class Spread(ABC):
    follows_routing: bool

    def __init__(self, network: Network, connections: Connections) -> None:
        self.connections = connections
        local = Rows.of(connections.local, network.fabric.local_rate_bps / 8, LOCAL)
        self._local = local.at(local.distinct()[0])

    @abstractmethod
    def rows(self, condition: Condition) -> list[Rows]:
        """All the limits that there are in that condition."""

    @abstractmethod
    def crossing(self, wires: Ints) -> Flags:
        """By stream: whether it may send on any of these, as of the last call to `rows`."""


def users(loads: Matrix) -> Flags:
    """By stream: whether it is in any of these rows."""
    return np.bincount(loads.indices, minlength=loads.shape[1]) > 0
