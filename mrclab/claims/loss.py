"""The three transports under random loss, on one fabric."""

from mrclab.claims.figures import Figure, Reading

EXPERIMENT = "loss"
TRANSPORTS = {"mrc": "MRC", "metaroce": "MetaRoCE", "roce": "RoCE, 16 QPs"}
PERCENTAGES = (0, 0.1, 1, 2, 5, 10)


def goodput(transport: str, percent: float) -> Reading:
    fault = f"loss-{percent:g}".replace(".", "_") if percent else "none"
    return Reading(EXPERIMENT, (transport, fault), "flows.goodput_bps.min")


def kept(transport: str, percent: float) -> Figure:
    """As a share of the same transport's goodput with no loss."""
    return goodput(transport, percent) / goodput(transport, 0)
