"""A baseline for the other controllers."""

from collections.abc import Mapping
from typing import Any, ClassVar

from mrclab.hosts.congestion.base import CongestionController
from mrclab.hosts.context import Context


class FixedWindow(CongestionController):
    """No control at all: a constant window, in bandwidth-delay products."""

    defaults: ClassVar[Mapping[str, Any]] = {"window_bdp": 1.5}

    def __init__(self, context: Context) -> None:
        super().__init__(context)
        self.cwnd = context.params["window_bdp"] * self.bdp
