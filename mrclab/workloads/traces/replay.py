"""What the patterns that replay a trace have in common."""

import gc
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from random import Random

from mrclab.fabric.graph import Fabric
from mrclab.inputs.document import PlacedError
from mrclab.inputs.units import Fraction
from mrclab.workloads.graph import Graph
from mrclab.workloads.job import JobSpec, JobTraffic
from mrclab.workloads.traces.trace import Trace

REMEMBERED_TRACES = 8  # so that an experiment's checks, and a sweep's variants, share one reading of each


@contextmanager
def collector_paused() -> Iterator[None]:
    """A long trace is millions of objects that stay alive. Looking for garbage among them doubles the time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class Replay(JobTraffic):
    """One step is the whole trace."""

    scale: Fraction | None = None  # of every size and every time

    @property
    def trace(self) -> Trace:
        raise NotImplementedError

    def check_values(self) -> None:
        if self.scale == 0:
            raise PlacedError(("scale",), "it must be more than zero, like 1%.")

    def rank_count(self) -> int:
        return len(self.trace.ranks)

    def job(self, fabric: Fabric, seed: int) -> JobSpec:
        with collector_paused():
            return super().job(fabric, seed)

    def build(self, graph: Graph, rng: Random) -> None:
        self.trace.build(graph, self.scale or 1.0)

    def notes(self, fabric: Fabric) -> Iterable[str]:
        return self.trace.notes
