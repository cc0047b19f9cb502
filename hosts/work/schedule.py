"""Which of a rank's operations may start, and when each one did."""

from collections import defaultdict, deque

from mrclab.results.exposed import NO_CAUSE, Timeline
from mrclab.workloads.graph.matching import followers
from mrclab.workloads.graph.operations import Compute, Operation


class Schedule:
    """An operation is due once those before it have ended, and if it computes, once its stream is free."""

    def __init__(self, operations: list[Operation]) -> None:
        self.timeline = Timeline(len(operations))
        self.due: deque[tuple[Operation, int]] = deque()  # each with the index of the one that let it start
        self.left = 0  # of this step's operations: those that have not ended
        self._operations = operations
        self._followers = followers(operations)
        self._unmet: list[int] = []
        self._streams: defaultdict[int, deque[Compute]] = defaultdict(deque)  # the first of each is running

    def begin_step(self) -> None:
        self.timeline.begin_step()
        self.left = len(self._operations)
        self._unmet = [len(operation.after) for operation in self._operations]
        for operation in self._operations:
            if not operation.after:
                self._release(operation, NO_CAUSE)

    def start_next(self, now: float) -> Operation:
        operation, cause = self.due.popleft()
        self.timeline.started(operation.index, cause, now)
        return operation

    def end(self, operation: Operation, now: float) -> None:
        self.left -= 1
        self.timeline.ended(operation.index, now)
        if isinstance(operation, Compute) and operation.stream is not None:
            waiting = self._streams[operation.stream]
            waiting.popleft()
            if waiting:
                self.due.append((waiting[0], operation.index))
        for index in self._followers[operation.index]:
            self._unmet[index] -= 1
            if not self._unmet[index]:
                self._release(self._operations[index], operation.index)

    def _release(self, operation: Operation, cause: int) -> None:
        if isinstance(operation, Compute) and operation.stream is not None:
            self._streams[operation.stream].append(operation)
            if len(self._streams[operation.stream]) > 1:
                return
        self.due.append((operation, cause))
