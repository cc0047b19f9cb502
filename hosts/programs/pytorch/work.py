"""What torch gets back from each call, and waits on."""

from collections.abc import Sequence
from datetime import timedelta

import torch
import torch.distributed as dist
from torch import Tensor

from mrclab.hosts.programs.device import POLL_RTTS
from mrclab.hosts.programs.pytorch.operation import Operation
from mrclab.inputs.units import format_time


class Work(dist.Work):  # type: ignore[misc]
    def __init__(self, operation: Operation, outputs: Sequence[Tensor], timeout_s: float) -> None:
        super().__init__()
        self._operation, self._outputs, self._timeout_s = operation, list(outputs), timeout_s

    def wait(self, timeout: timedelta | None = None) -> bool:
        """A timeout of zero, like none, means the group's."""
        operation = self._operation
        timeout_s = timeout.total_seconds() if timeout else self._timeout_s
        if not self._is_over_within(timeout_s):
            operation.give_up(
                f"it timed out after {format_time(timeout_s)}, waiting for {operation.waiting_for()}. "
                "A rank has hung, or the ranks' calls do not match"
            )
        if operation.error:
            raise operation.error
        return True

    def is_completed(self) -> bool:
        """In virtual time, this lets a little time pass: a loop that asks would otherwise never end."""
        device = self._operation.messenger.device
        return self._is_over_within(POLL_RTTS * device.base_rtt_s if device.is_virtual else 0)

    def is_success(self) -> bool:
        return self._operation.error is None

    def exception(self) -> Exception | None:
        error: Exception | None = self._operation.error
        return error

    def result(self) -> list[Tensor]:
        self.wait()
        return self._outputs

    def get_future(self) -> torch.futures.Future:
        """It waits first. torch blocks on a future without calling us, and no thread is there to complete it."""
        future = torch.futures.Future()
        future.set_result(self.result())
        return future

    def synchronize(self) -> None:
        self.wait()

    def _source_rank(self) -> int:
        self.wait()
        if self._operation.name != "recv" or self._operation.source is None:
            raise ValueError(f"only a recv has a source rank, and this is a {self._operation.name}.")
        return self._operation.source

    source_rank = _source_rank

    def _is_over_within(self, timeout_s: float) -> bool:
        operation = self._operation
        if operation.messenger.is_closed and not operation.is_over:
            operation.give_up("its process group was destroyed first")
        return operation.is_over or operation.messenger.wait_for(lambda: operation.is_over, timeout_s)
