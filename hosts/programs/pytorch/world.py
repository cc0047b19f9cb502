"""What all the mrc groups of a process share, from the first of them until the default group is destroyed."""

import atexit
from contextlib import suppress

from torch.optim.optimizer import register_optimizer_step_post_hook

from mrclab.hosts.programs.device import open_device
from mrclab.hosts.programs.line import VerbsError
from mrclab.hosts.programs.pytorch.messenger import Messenger
from mrclab.hosts.programs.pytorch.steps import StepCounter


class World:
    current: "World | None" = None

    def __init__(self, rank: int, timeout_s: float, default_group: object) -> None:
        if World.current:
            World.current.close()
        device = open_device()
        self.messenger = Messenger(device, rank)
        self.default_group = default_group  # it may have another backend
        self._timeout_s = timeout_s
        self._hook = register_optimizer_step_post_hook(StepCounter(device))
        atexit.register(self._at_exit)
        World.current = self

    def close(self) -> None:
        if World.current is self:
            World.current = None
            atexit.unregister(self._at_exit)
            self._hook.remove()
            with suppress(VerbsError):  # with no agent, there is nothing left to close
                self.messenger.close(self._timeout_s)

    def _at_exit(self) -> None:
        """The channels stay open until the process ends. Or a crashed rank's peers could fail first, and be blamed."""
        with suppress(VerbsError):
            self.messenger.finish(self._timeout_s)
