"""Congestion controllers: how many bytes a queue pair may have in flight."""

from mrclab.hosts.congestion.base import Ack, CongestionController
from mrclab.hosts.congestion.fixed import FixedWindow
from mrclab.hosts.congestion.nscc import Nscc

__all__ = ["CONTROLLERS", "Ack", "CongestionController", "FixedWindow", "Nscc"]

CONTROLLERS: dict[str, type[CongestionController]] = {"nscc": Nscc, "fixed": FixedWindow}
