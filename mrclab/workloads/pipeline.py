"""The sends of pipeline parallelism."""

from random import Random

from pydantic import Field

from mrclab.inputs.schema import Whole
from mrclab.inputs.units import Size, Time
from mrclab.workloads.entry import check_size
from mrclab.workloads.graph.operations import Graph, Operation
from mrclab.workloads.graph.work import Work
from mrclab.workloads.job import JobTraffic, Outline

MICROBATCHES = 4


class Pipeline(JobTraffic):
    """Each host is a stage. All microbatches go forward through them, then their gradients come back."""

    size: Size
    compute: Time | None = None
    microbatches: Whole | None = Field(None, ge=1, le=1024)

    def check_values(self) -> None:
        check_size(self.size)

    def build(self, graph: Graph, rng: Random) -> None:
        stages = list(range(len(graph.ranks)))
        last: dict[int, Operation] = {}
        for order in (stages, stages[::-1]):
            for before, stage, following in zip([None, *order], order, [*order[1:], None], strict=False):
                for _ in range(self.microbatches or MICROBATCHES):
                    received = None if before is None else graph.receive(stage, before)
                    last[stage] = graph.compute(stage, self.compute or 0.0, after=[last.get(stage), received])
                    if following is not None:
                        graph.send(stage, following, self.size, after=last[stage], kind="pipeline")

    def outline(self, work: Work) -> Outline:
        """It is never silent: some stage is always sending while others compute."""
        count = self.microbatches or MICROBATCHES
        return Outline(self.size, self.compute or 0.0, microbatches=count, bus_bytes=count * self.size)
