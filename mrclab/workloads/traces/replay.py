"""What the patterns that replay a trace have in common."""

from collections.abc import Iterable
from random import Random

from mrclab.fabric.graph import Fabric
from mrclab.inputs.document import PlacedError
from mrclab.inputs.units import Fraction
from mrclab.workloads.graph import Graph
from mrclab.workloads.job import JobTraffic
from mrclab.workloads.traces.trace import Trace

REMEMBERED_TRACES = 8  # so that an experiment's checks, and a sweep's variants, share one reading of each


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

    def build(self, graph: Graph, rng: Random) -> None:
        self.trace.build(graph, self.scale or 1.0)

    def notes(self, fabric: Fabric) -> Iterable[str]:
        return self.trace.notes
