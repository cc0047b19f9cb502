"""The word for each pattern of traffic, and its class."""

PATTERNS = {
    "write": "mrclab.workloads.plain:Write",
    "incast": "mrclab.workloads.plain:Incast",
    "permutation": "mrclab.workloads.plain:Permutation",
    "alltoall": "mrclab.workloads.collective:AllToAll",
    "allreduce": "mrclab.workloads.collective:AllReduce",
    "allgather": "mrclab.workloads.collective:AllGather",
    "reducescatter": "mrclab.workloads.collective:ReduceScatter",
    "broadcast": "mrclab.workloads.collective:Broadcast",
    "sendrecv": "mrclab.workloads.collective:SendReceive",
    "pipeline": "mrclab.workloads.pipeline:Pipeline",
    "training": "mrclab.workloads.collective:Training",
    "llm": "mrclab.workloads.llm.entry:Llm",
    "matrix": "mrclab.workloads.listed:Listed",
    "goal": "mrclab.workloads.traces.goal:Goal",
    "chakra": "mrclab.workloads.traces.chakra:Chakra",
    "poisson": "mrclab.workloads.poisson:Poisson",
    "program": "mrclab.workloads.program:Program",
}
