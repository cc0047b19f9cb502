"""The word for each pattern of traffic, and its class."""

PATTERNS = {
    "write": "mrclab.workloads.plain:Write",
    "incast": "mrclab.workloads.plain:Incast",
    "permutation": "mrclab.workloads.plain:Permutation",
    "alltoall": "mrclab.workloads.exchange:AllToAll",
    "allreduce": "mrclab.workloads.ring:AllReduce",
    "pipeline": "mrclab.workloads.exchange:Pipeline",
    "training": "mrclab.workloads.ring:Training",
    "matrix": "mrclab.workloads.listed:Listed",
    "poisson": "mrclab.workloads.poisson:Poisson",
    "program": "mrclab.workloads.program:Program",
}
