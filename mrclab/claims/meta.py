"""Meta's claims for MetaRoCE. Where it gives no figure, "linear" is taken as within 10%."""

from mrclab.claims.figures import Figure, read
from mrclab.claims.judging import Claim, Measure, Source
from mrclab.claims.loss import kept

META = Source("Meta", "its announcement of MetaRoCE, August 2026")
LOSS_NOTE = "One long write stands in for Meta's collectives on 64 nodes."


def linearity(planes: int) -> Figure:
    metric = "traffic.permutation.goodput_bps"
    return read("planes", str(planes))(metric).per(planes) / read("planes", "1")(metric)


def total(planes: int, connections: str) -> Figure:
    return read("connections", str(planes), connections)(f"traffic.{connections}.goodput_bps")


CLAIMS = (
    Claim(
        "meta-loss",
        "MetaRoCE keeps 86% of its throughput at 1% loss.",
        META,
        (Measure("Goodput kept", kept("metaroce", 1), "share", low=0.86),),
        LOSS_NOTE,
    ),
    Claim(
        "meta-extreme-loss",
        "MetaRoCE still gives useful bandwidth at 10% loss.",
        META,
        (Measure("Goodput kept", kept("metaroce", 10), "share", low=0.25),),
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
        "The 4,000 are over the whole fabric, with 64 KiB each and one seed. A NIC's memory for them is not modelled.",
    ),
)
