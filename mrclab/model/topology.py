"""The topology file."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from mrclab.model.addresses import MAX_HOSTS, MAX_PLANES
from mrclab.model.document import Document, PlacedError, read_document
from mrclab.model.schema import Spec, Whole, Words, find_file
from mrclab.model.units import Rate, Size, Time

MAX_PORTS = 510  # v1model numbers ports in 9 bits, and 511 means drop
MAX_LINKS = 100_000
MAX_DELAY_S = 0.1
MIN_RATE_BPS = 1e5
MAX_RATE_BPS = 3.2e12
PAYLOAD_SIZES = (256, 512, 1024, 2048, 4096)


def check_rate(rate_bps: float | None, key: str) -> None:
    if rate_bps is not None and not MIN_RATE_BPS <= rate_bps <= MAX_RATE_BPS:
        raise PlacedError((key,), "a link runs at between 100kbps and 3200Gbps.")


class LinkOverride(Spec):
    """Switches go by their full name, or as `l1` or `s2` for that one in every plane."""

    at: Words | None = None  # every link between these switches and other switches
    link: Words | None = None
    rate: Rate | None = None
    delay: Time | None = None

    @model_validator(mode="after")
    def _is_whole(self) -> Self:
        if (self.at is None) == (self.link is None) or len(self.link or "ab") != 2:
            raise PlacedError((), "name one link, like link: [l1, s2], or some switches, like at: [s1, s2].")
        if self.rate is None and self.delay is None:
            raise PlacedError((), "give its rate or its delay.")
        check_rate(self.rate, "rate")
        if (self.delay or 0) > MAX_DELAY_S:
            raise PlacedError(("delay",), "the limit is 100ms.")
        return self


class Topology(Spec):
    planes: Whole = Field(4, ge=1, le=MAX_PLANES)
    leaves: Whole = Field(2, ge=1, le=MAX_PORTS)
    spines: Whole = Field(2, ge=0, le=MAX_PORTS)
    hosts_per_leaf: Whole = Field(2, ge=1, le=MAX_PORTS)
    link_rate: Rate = 10e6
    uplink_rate: Rate | None = None
    link_delay: Time = 1e-6
    link_overrides: tuple[LinkOverride, ...] = ()
    mtu: Size = 4096
    queue_limit: Size | None = None
    buffer: Size | None = None
    trimming: bool = True
    ecn: bool = True
    ecn_min: Size | None = None
    ecn_max: Size | None = None

    @model_validator(mode="after")
    def _fits(self) -> Self:
        check_rate(self.link_rate, "link_rate")
        check_rate(self.uplink_rate, "uplink_rate")
        hosts = self.leaves * self.hosts_per_leaf
        if not 2 <= hosts <= MAX_HOSTS:
            raise PlacedError(
                ("hosts_per_leaf",), f"that makes {hosts} hosts. A fabric has 2 to {MAX_HOSTS}."
            )
        if self.leaves > 1 and not self.spines:
            raise PlacedError(("spines",), "nothing joins the leaves. Add a spine.")
        if self.hosts_per_leaf + self.spines > MAX_PORTS:
            raise PlacedError(("spines",), f"a leaf has at most {MAX_PORTS} ports for its hosts and spines.")
        if (links := self.planes * (hosts + self.leaves * self.spines)) > MAX_LINKS:
            raise PlacedError(("leaves",), f"that makes {links:,} links. The limit is {MAX_LINKS:,}.")
        if self.mtu not in PAYLOAD_SIZES:
            raise PlacedError(("mtu",), f"this is the RDMA payload size. Choose from {PAYLOAD_SIZES}.")
        if self.link_delay > MAX_DELAY_S:
            raise PlacedError(("link_delay",), "the limit is 100ms.")
        for key in ("queue_limit", "buffer", "ecn_min", "ecn_max"):
            if (getattr(self, key) or 0) > 2**30:
                raise PlacedError((key,), "the limit is 1GiB.")
        if self.queue_limit is not None and self.queue_limit < 2 * self.mtu:
            raise PlacedError(("queue_limit",), f"a queue holds at least two packets: {2 * self.mtu} bytes.")
        return self


TopologySource = str | Path | Mapping[str, Any] | Topology


def topology_document(source: TopologySource, folder: Path | None = None) -> Document:
    """A topology by shipped name, by path, or given outright."""
    if isinstance(source, Topology):
        return Document(source.plain(), "topology")
    if isinstance(source, Mapping):
        return Document(dict(source), "topology")
    return read_document(find_file(source, "topologies", folder or Path.cwd()))
