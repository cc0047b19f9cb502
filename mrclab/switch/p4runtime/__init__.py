"""A P4Runtime server for any number of embedded switches. docs/p4runtime.md says where it departs from BMv2."""

from mrclab.switch.p4runtime.device import Device
from mrclab.switch.p4runtime.server import Server

__all__ = ["Device", "Server"]
