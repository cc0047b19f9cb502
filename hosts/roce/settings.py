"""RoCE's `params`, and the timers, windows and switch settings that follow from the fabric."""

from dataclasses import dataclass
from math import ceil
from typing import Self

from pydantic import Field

from mrclab.fabric.graph import Fabric
from mrclab.fabric.topology import Topology
from mrclab.hosts import wire
from mrclab.hosts.nic import Nic
from mrclab.hosts.rivals import own_settings
from mrclab.hosts.roce.packets import MAX_QPS
from mrclab.inputs.document import PlacedError
from mrclab.inputs.schema import Spec, Whole, below
from mrclab.inputs.units import Size, Time, format_time
from mrclab.spec.transport import CONVERGENCE_RTTS, TransportSpec

PATIENCE = 10  # a QP keeps trying for this many times the routing's convergence

# In bandwidth-delay products (BDPs) of one port.
WINDOW_BDPS = 4
MIN_WINDOW_BDPS = 1.25
ECN_MIN_BDPS = 1.25
ECN_MAX_BDPS = 12.5
LOSSLESS_SENDERS = 16  # a queue holds the whole windows of this many

# Links this slow may be emulated, and Mininet without root can queue no more.
EMULATED_RATE_BPS = 1e9
EMULATED_QUEUE_FRAMES = 38


class Settings(Spec):
    qps: Whole = Field(1, ge=1, le=MAX_QPS)
    dcqcn: bool = True
    tx_window: Size | None = None  # unacknowledged bytes per RC QP
    ack_timeout: Time | None = None
    retry_limit: Whole | None = Field(None, ge=0)
    first_psn: Whole | None = Field(None, ge=0, le=wire.PSN_MASK)
    udp_port: Whole = Field(wire.UDP_PORT, ge=1, le=65535)


def read_settings(spec: TransportSpec, fabric: Fabric) -> Settings:
    settings = own_settings(Settings, spec)
    with below("params"):
        mtu = fabric.topology.mtu
        if settings.tx_window is not None and not mtu <= settings.tx_window <= 2**30:
            raise PlacedError(("tx_window",), f"a window is from one packet, {mtu} bytes, to 1GiB.")
        if settings.ack_timeout is not None and settings.ack_timeout <= fabric.base_rtt_s:
            rtt = format_time(fabric.base_rtt_s)
            raise PlacedError(
                ("ack_timeout",), f"no ACK can come so soon. Give more than a round trip, {rtt}."
            )
    return settings


@dataclass(frozen=True)
class Limits:
    """For each RC QP of a host."""

    patience_s: float  # how long it keeps trying, unless `retry_limit` is given
    window: int  # packets
    ack_every: int  # packets

    @classmethod
    def of(cls, nic: Nic, settings: Settings, convergence_s: float | None) -> Self:
        fabric = nic.fabric
        patience_s = PATIENCE * max(convergence_s or 0, CONVERGENCE_RTTS * fabric.base_rtt_s)

        # With no PFC, only the window bounds what an incast can queue before DCQCN slows it.
        bdp = fabric.port_rate_bps(nic.name) / 8 * nic.base_rtt_s
        per_port = max(min(WINDOW_BDPS * bdp, fabric.queue_limit / LOSSLESS_SENDERS), MIN_WINDOW_BDPS * bdp)
        sharing = max(settings.qps // len(fabric.planes), 1)
        window = max(ceil(per_port / sharing / fabric.frame_bytes), 2)
        if settings.tx_window is not None:
            window = settings.tx_window // fabric.topology.mtu
        return cls(patience_s, window, ack_every=max(1, min(window // 8, 16)))


def deep_buffers(topology: Topology) -> Topology:
    """Queues that an incast does not overflow, with marks that start early. What the user set stays."""
    fabric = Fabric(topology.model_copy(update={"ecn_min": None, "ecn_max": None}))
    bdp = topology.link_rate / 8 * fabric.base_rtt_s
    limit = topology.queue_limit
    if limit is None:
        limit = min(round(LOSSLESS_SENDERS * WINDOW_BDPS * bdp), 2**30)
        if topology.link_rate <= EMULATED_RATE_BPS:
            limit = max(min(limit, EMULATED_QUEUE_FRAMES * fabric.frame_bytes), fabric.queue_limit)
        if topology.buffer is not None:
            limit = min(limit, topology.buffer - fabric.frame_bytes)
    ecn_min, ecn_max = topology.ecn_min, topology.ecn_max
    if ecn_max is None:
        ecn_max = max(min(round(ECN_MAX_BDPS * bdp), limit * 4 // 5), ecn_min or 0)
    if ecn_min is None:
        ecn_min = min(round(ECN_MIN_BDPS * bdp), ecn_max // 4)
    return topology.model_copy(update={"queue_limit": limit, "ecn_min": ecn_min, "ecn_max": ecn_max})
