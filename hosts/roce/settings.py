"""RoCE's `params`, and the timers, windows and switch settings that follow from the fabric."""

from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from math import ceil
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field, TypeAdapter, ValidationError, field_validator

from mrclab.errors import InputError
from mrclab.fabric.graph import Fabric
from mrclab.fabric.pfc import Pfc
from mrclab.fabric.topology import Topology
from mrclab.hosts import wire
from mrclab.hosts.nic import Nic
from mrclab.hosts.rivals import own_settings
from mrclab.hosts.roce.dcqcn import PRESETS, Constants
from mrclab.hosts.roce.packets import MAX_QPS
from mrclab.inputs.document import PlacedError
from mrclab.inputs.schema import Spec, Whole, Word, below, one_of
from mrclab.inputs.units import Rate, Size, Time, format_time
from mrclab.spec.transport import CONVERGENCE_RTTS, TransportSpec

PATIENCE = 10  # a QP keeps trying for this many times the routing's convergence

MOST_WINDOW_BYTES = 2**30

# In bandwidth-delay products (BDPs) of one port.
WINDOW_BDPS = 4
MIN_WINDOW_BDPS = 1.25
ECN_MIN_BDPS = 1.25
ECN_MAX_BDPS = 12.5
LOSSLESS_SENDERS = 16  # a queue holds the whole windows of this many

PAPER_MARKING = {"ecn_min": 5_000, "ecn_max": 200_000, "ecn_chance": 0.01}  # of DCQCN's paper
MOST_STEPS_PER_RTT = 100  # of DCQCN's timers

# Links this slow may be emulated, and Mininet without root can queue no more.
EMULATED_RATE_BPS = 1e9
EMULATED_QUEUE_FRAMES = 38


def _quotient(value: Any) -> Any:
    """A gain is usually written like 1/256."""
    with suppress(ValueError, ZeroDivisionError):
        if isinstance(value, str) and "e" not in value.lower():
            return float(Fraction(value.replace(" ", "")))
    return value


class DcqcnSettings(Spec):
    """A preset, and any of its `Constants` that are to differ."""

    preset: Word = "scaled"
    gain: Annotated[float, BeforeValidator(_quotient)] | None = Field(None, ge=2**-16, le=1)
    cnp_interval: Time | None = None
    alpha_period: Time | None = None
    increase_period: Time | None = None
    byte_counter: Size | None = None
    fast_recovery_steps: Whole | None = Field(None, ge=0)
    additive_step: Rate | None = None
    hyper_step: Rate | None = None
    min_rate: Rate | None = None
    keep_target: bool | None = None

    @field_validator("preset")
    @classmethod
    def _is_known(cls, preset: str) -> str:
        one_of(preset, PRESETS, "preset", ())
        return preset


def _dcqcn(value: Any) -> Any:
    with suppress(ValidationError):
        return _FLAG.validate_python(value)
    return DcqcnSettings.check(value if isinstance(value, dict) else {"preset": value})


def _pfc(value: Any) -> Any:
    with suppress(ValidationError):
        return _FLAG.validate_python(value)
    if not isinstance(value, dict):
        raise InputError("expected true, false, or sizes, like {buffer: 32MB}.")
    return Pfc.check(value)


_USUAL_DCQCN = DcqcnSettings()
_FLAG = TypeAdapter(bool)


class Settings(Spec):
    qps: Whole = Field(1, ge=1, le=MAX_QPS)
    dcqcn: Annotated[bool | DcqcnSettings, BeforeValidator(_dcqcn)] = True
    pfc: Annotated[bool | Pfc, BeforeValidator(_pfc)] = False
    tx_window: Size | None = None  # unacknowledged bytes per RC QP
    ack_timeout: Time | None = None
    retry_limit: Whole | None = Field(None, ge=0)
    first_psn: Whole | None = Field(None, ge=0, le=wire.PSN_MASK)
    udp_port: Whole = Field(wire.UDP_PORT, ge=1, le=65535)

    @property
    def dcqcn_settings(self) -> DcqcnSettings:
        return self.dcqcn if isinstance(self.dcqcn, DcqcnSettings) else _USUAL_DCQCN

    def constants(self, line_bps: float, rtt_s: float) -> Constants:
        given = self.dcqcn_settings
        changed = {name: getattr(given, name) for name in given.model_fields_set - {"preset"}}
        return PRESETS[given.preset](line_bps, rtt_s)._replace(**changed)


def read_settings(spec: TransportSpec, fabric: Fabric) -> Settings:
    settings = own_settings(Settings, spec)
    with below("params"):
        mtu = fabric.topology.mtu
        if settings.tx_window is not None and not mtu <= settings.tx_window <= MOST_WINDOW_BYTES:
            raise PlacedError(("tx_window",), f"a window is from one packet, {mtu} bytes, to 1GiB.")
        if settings.ack_timeout is not None and settings.ack_timeout <= fabric.base_rtt_s:
            rtt = format_time(fabric.base_rtt_s)
            raise PlacedError(
                ("ack_timeout",), f"no ACK can come so soon. Give more than a round trip, {rtt}."
            )
        for key in ("alpha_period", "increase_period"):
            least_s = fabric.base_rtt_s / MOST_STEPS_PER_RTT
            if (period_s := getattr(settings.dcqcn_settings, key)) is not None and period_s < least_s:
                raise PlacedError(("dcqcn", key), f"that is too short. Give at least {format_time(least_s)}.")
        for key in ("buffer", "headroom") if isinstance(settings.pfc, Pfc) else ():
            if (size := getattr(settings.pfc, key)) is not None and size < fabric.frame_bytes:
                raise PlacedError(("pfc", key), f"it must hold a frame. Give at least {fabric.frame_bytes}B.")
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

        # Without PFC, only the window bounds what an incast can queue before DCQCN slows it.
        bdp = fabric.port_rate_bps(nic.name) / 8 * nic.base_rtt_s
        per_port = max(min(WINDOW_BDPS * bdp, fabric.queue_limit / LOSSLESS_SENDERS), MIN_WINDOW_BDPS * bdp)
        sharing = max(settings.qps // len(fabric.planes), 1)
        window = max(ceil(per_port / sharing / fabric.frame_bytes), 2)
        if settings.pfc and not settings.dcqcn:  # PFC is to be alone, and a window would help it
            window = MOST_WINDOW_BYTES // fabric.topology.mtu
        if settings.tx_window is not None:
            window = settings.tx_window // fabric.topology.mtu
        return cls(patience_s, window, ack_every=max(1, min(window // 8, 16)))


def switch_settings(topology: Topology, settings: Settings) -> Topology:
    """What these settings make of the topology's queues, before `deep_buffers` fills in the rest."""
    if settings.pfc:
        topology = topology.model_copy(update={"queue_limit": None, "buffer": None})
    is_open = all(getattr(topology, key) is None for key in PAPER_MARKING)
    if settings.dcqcn_settings.preset == "paper" and topology.ecn and is_open:
        topology = topology.model_copy(update=PAPER_MARKING)
    return topology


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
