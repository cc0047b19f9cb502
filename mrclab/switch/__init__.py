"""A v1model switch that runs BMv2 JSON as `simple_switch_grpc` does, by compiling it to Python.

The P4Runtime server (`p4runtime`) and the process that serves real interfaces (`daemon`) are imported
separately, so that the simulator needs neither gRPC nor Linux.
"""

from mrclab.switch.pipeline import Pipeline, load_pipeline
from mrclab.switch.switch import Switch

__all__ = ["Pipeline", "Switch", "load_pipeline"]
