"""The workloads that an experiment can ask for, one class each."""

from mrclab.workloads.entry import Send, Traffic

__all__ = ["Send", "Traffic"]
