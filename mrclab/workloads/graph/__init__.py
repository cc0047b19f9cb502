"""The graph of work: what each rank of a job computes, sends and receives, and in what order."""

from mrclab.workloads.graph.collectives import (
    AllGather,
    AllToAll,
    Broadcast,
    ReduceScatter,
    RingAllReduce,
    TreeAllReduce,
)
from mrclab.workloads.graph.operations import Graph, Operation

__all__ = [
    "AllGather",
    "AllToAll",
    "Broadcast",
    "Graph",
    "Operation",
    "ReduceScatter",
    "RingAllReduce",
    "TreeAllReduce",
]
