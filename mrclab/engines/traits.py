"""The engines, and what sets each apart. Ask these, and never an engine's name."""

from typing import NamedTuple


class Traits(NamedTuple):
    home: (
        str  # its class, imported only when chosen: the simulator must run where Linux's modules are missing
    )
    real_time: bool  # or else time moves only while the lab waits, and a run repeats exactly
    tick_s: float  # of the switches' timestamps
    one_process: bool  # or else each node has its own, and a switch can be BMv2
    needs_linux: bool
    prompt: str
    has_pfc: bool = False


TRAITS = {
    "mininet": Traits(
        "mrclab.engines.mininet.engine:MininetEngine",
        real_time=True,
        tick_s=1e-6,
        one_process=False,
        needs_linux=True,
        prompt="mininet> ",
    ),
    "sim": Traits(
        "mrclab.engines.sim.engine:SimEngine",
        real_time=False,
        tick_s=1e-9,
        one_process=True,
        needs_linux=False,
        prompt="mrclab> ",
        has_pfc=True,
    ),
}
