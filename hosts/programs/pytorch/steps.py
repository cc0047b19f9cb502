"""Finding the steps of a training script that knows nothing of us."""

from weakref import WeakSet, ref

from torch.optim import Optimizer

from mrclab.hosts.programs.device import Device


class StepCounter:
    """A hook for after any optimizer's step. Of several optimizers only one ends steps: the first to be used, until
    another steps twice without it."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._leader: ref[Optimizer] | None = None
        self._others: WeakSet[Optimizer] = WeakSet()  # those that have stepped since the leader did

    def __call__(self, optimizer: Optimizer, args: object, kwargs: object) -> None:
        leader = self._leader() if self._leader else None
        if leader in (None, optimizer) or optimizer in self._others:
            self._leader = ref(optimizer)
            self._others.clear()
            self._device.end_step()
        else:
            self._others.add(optimizer)
