"""RDMA for a program that runs on a host of a lab. docs/programs.md describes it."""

from mrclab.hosts.memory import RemoteRegion
from mrclab.hosts.programs.device import Device, LocalRegion, ProgramQueuePair, open_device
from mrclab.hosts.programs.line import VerbsError
from mrclab.hosts.transport import Endpoint
from mrclab.hosts.verbs import Completion

__all__ = [
    "Completion",
    "Device",
    "Endpoint",
    "LocalRegion",
    "ProgramQueuePair",
    "RemoteRegion",
    "VerbsError",
    "open_device",
]
