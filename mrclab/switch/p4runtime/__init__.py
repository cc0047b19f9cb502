"""A P4Runtime server for any number of embedded switches, which answers as `simple_switch_grpc` does."""

from mrclab.switch.p4runtime.device import Device
from mrclab.switch.p4runtime.server import Server

__all__ = ["Device", "Server"]
