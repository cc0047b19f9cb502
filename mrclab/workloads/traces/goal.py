"""The job that a GOAL schedule describes."""

from functools import cached_property, lru_cache

from mrclab.errors import InputError
from mrclab.inputs.document import PlacedError
from mrclab.inputs.schema import below
from mrclab.workloads.graph import Graph
from mrclab.workloads.graph.work import Work
from mrclab.workloads.job import collector_paused
from mrclab.workloads.traces.goal_matching import CHOSEN
from mrclab.workloads.traces.goal_text import parse_goal
from mrclab.workloads.traces.replay import REMEMBERED_TRACES, Replay
from mrclab.workloads.traces.trace import Trace

ANY_MTU = 4096  # whether a graph can end does not depend on it


class Goal(Replay):
    text_key = "goal"

    file: str | None = None  # read, and replaced by `goal`, as the experiment is loaded
    goal: str | None = None

    @classmethod
    def check_text(cls, text: str, name: str) -> None:
        try:
            with collector_paused():
                _checked(text)
        except InputError as error:
            before, _, rest = str(error).partition("line ")
            raise InputError(f"{name}: {error}" if before else f"{name}:{rest}") from None

    def check_values(self) -> None:
        super().check_values()
        if self.goal is None:
            raise PlacedError(("file",), "name the GOAL file.")

    @cached_property
    def trace(self) -> Trace:
        with below("goal"):
            return _checked(self.goal or "")


@lru_cache(maxsize=REMEMBERED_TRACES)
def _checked(text: str) -> Trace:
    """With the graph's checks too, because the file's name is known only as it is read."""
    trace = parse_goal(text)
    graph = Graph(len(trace.ranks))
    trace.build(graph)
    try:
        Work.of(graph, ANY_MTU)
    except InputError as error:
        if chosen := next((note for note in trace.notes if note.endswith(CHOSEN)), None):
            raise InputError(f"{error} The cause may be at {chosen}") from None
        raise
    return trace
