"""Meta's claims for MetaRoCE. Where it gives no figure, "linear" is taken as within 10%."""

from mrclab.claims.figures import Figure, read
from mrclab.claims.judging import Claim, Measure, Source

META = Source("Meta", "its announcement of MetaRoCE, August 2026, as others quote it")
LOSS_NOTE = (
    "Meta ran RCCL's all-reduce and all-to-all on 64 nodes, and does not say which gave this figure, or at what size. "
    "We take the ring all-reduce."
)


def kept(fault: str) -> Figure:
    metric = "jobs.allreduce.busbw_bps"
    return read("loss", fault)(metric) / read("loss", "none")(metric)


def linearity(planes: int) -> Figure:
    metric = "traffic.permutation.goodput_bps"
    return read("planes", str(planes))(metric).per(planes) / read("planes", "1")(metric)


def total(planes: int, connections: str) -> Figure:
    return read("connections", str(planes), connections)(f"traffic.{connections}.goodput_bps")


CLAIMS = (
    Claim(
        "meta-loss",
        "MetaRoCE keeps about 86% of its throughput at 1% loss.",
        META,
        (Measure("Rate kept", kept("loss-1"), "share", low=0.86),),
        LOSS_NOTE,
    ),
    Claim(
        "meta-extreme-loss",
        "MetaRoCE still gives useful bandwidth at 10% loss.",
        META,
        (Measure("Rate kept", kept("loss-10"), "share", low=0.25),),
        f"{LOSS_NOTE} Meta gives no figure; we take useful to mean a quarter.",
    ),
    Claim(
        "meta-planes",
        "MetaRoCE's throughput grows linearly to 4 and 8 planes.",
        META,
        tuple(
            Measure(f"Goodput per plane on {planes}, against one plane", linearity(planes), "share", low=0.9)
            for planes in (4, 8)
        ),
        "Meta names no workload for this. We take a permutation.",
    ),
    Claim(
        "meta-connections",
        "MetaRoCE keeps that scaling with 4,000 connections at once.",
        META,
        (
            Measure(
                "Connections completed",
                read("connections", "8", "many")("flows.verified.sum"),
                "count",
                low=4000,
            ),
            Measure("Goodput on 8 planes, against 4", total(8, "many") / total(4, "many"), "ratio", low=1.8),
            Measure(
                "Goodput on 8 planes, against 16 connections",
                total(8, "many") / total(8, "few"),
                "share",
                low=0.9,
            ),
        ),
        "Meta does not say whether its 4,000 are per NIC. Ours are over the whole fabric, and a NIC's memory for them "
        "is not modelled.",
    ),
)
