"""Figures in words."""

from collections.abc import Callable, Sequence

from mrclab.fabric.graph import Fabric
from mrclab.inputs.units import format_rate, format_size
from mrclab.results.result import FlowResult, TrafficResult


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 'es' if noun.endswith(('ch', 'ss')) else 's'}"


def maybe(value: float | None, show: Callable[[float], str]) -> str:
    return "-" if value is None else show(value)


def sentence(text: str) -> str:
    return text[:1].upper() + text[1:].rstrip(".") + "."


def describe_links(fabric: Fabric, times: str) -> str:
    """Those of a host. `times` is the sign to multiply with."""
    text = f"{len(fabric.planes)} {times} {format_rate(fabric.topology.link_rate)} per host"
    if fabric.hosts_differ:
        text += " unless overridden"
    if fabric.has_local_links:
        text += f", in nodes of {fabric.gpus_per_node} joined at {format_rate(fabric.local_rate_bps)}"
    return text


def over(entry: TrafficResult) -> str:
    """To follow its name, in a run with several transports."""
    return f" (over {entry.transport})" if entry.transport else ""


def describe_local(flows: Sequence[FlowResult]) -> str | None:
    if not (local := [flow for flow in flows if flow.local]):
        return None
    size, total = (format_size(sum(flow.bytes for flow in each)) for each in (local, flows))
    return (
        f"{count(len(local), 'flow')} stayed within a node, with {size} of the {total}. "
        "That link is a model, with no transport, packets or switches."
    )
