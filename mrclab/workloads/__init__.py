"""The workloads that an experiment can ask for, one class each."""

from mrclab.workloads.entry import Send, Traffic
from mrclab.workloads.job import JobTraffic

__all__ = ["JobTraffic", "Send", "Traffic"]
