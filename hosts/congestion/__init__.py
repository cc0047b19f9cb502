"""Congestion controllers: how many bytes a queue pair may have in flight."""

from mrclab.hosts.congestion.aimd import Aimd
from mrclab.hosts.congestion.base import Ack, CongestionController
from mrclab.hosts.congestion.fixed import FixedWindow
from mrclab.hosts.congestion.nscc import Nscc

__all__ = ["CONTROLLERS", "Ack", "Aimd", "CongestionController", "FixedWindow", "Nscc"]

CONTROLLERS: dict[str, type[CongestionController]] = {"nscc": Nscc, "aimd": Aimd, "fixed": FixedWindow}
