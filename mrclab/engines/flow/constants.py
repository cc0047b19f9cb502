"""What the model knows of a transport. `mrclab.runs.fluid.calibration` measures it from packets."""

from collections.abc import Callable
from dataclasses import dataclass
from math import inf
from typing import Literal, NamedTuple

from mrclab.faults.plant import Loss

OVERHEAD_PACKETS = 16  # in the messages on which `overhead_s` is measured

# A host's link is a `port` if the host loses its carrier, and `silent` if it does not.
Place = Literal["uplink", "switch", "port", "silent"]
Reach = Literal["uplink", "port", "uplinks", "hosts", "all"]  # one link of a sort, or every link


class Recovery(NamedTuple):
    lag_s: float = 0.0  # from when a stream meets a cut until it has made good what it lost
    return_s: float = 0.0  # from the repair until the link is used again


@dataclass(frozen=True)
class Constants:
    """The defaults are those of a perfect transport, from which each measurement starts."""

    efficiency: float = 1.0  # payload, over the line's rate
    overhead_s: float = 0.0  # of each message between leaves, beyond its last frame's way
    # Shares of that efficiency: at uplinks that sprayed traffic fills, and where several send to one in an exchange.
    full_core: float = 1.0
    fan_in: float = 1.0
    tree: float = 1.0  # on top of `fan_in`, in a tree all-reduce
    # The share of time that is wasted at a link which is offered far more than it can carry. At the core it
    # may be negative, since a standing queue wins back what a merely full link loses.
    crowding_last_hop: float = 0.0
    crowding_core: float = 0.0
    patience_s: float = inf  # after which a connection with no path fails
    # These are measured only for the faults that happen.
    recovery: Callable[[Place, float], Recovery] = lambda place, length_s: Recovery()
    kept: Callable[[Reach, Loss], float] = lambda reach, loss: 1.0  # of a lossy link's capacity
