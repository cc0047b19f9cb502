"""MetaRoCE's `params`, and the windows and timers that follow from the fabric."""

from math import ceil

from pydantic import Field

from mrclab.hosts.metaroce import packets
from mrclab.hosts.nic import Nic
from mrclab.hosts.rivals import own_settings
from mrclab.inputs.schema import Spec, Whole
from mrclab.inputs.units import Time
from mrclab.spec.transport import TransportSpec

GROWTH_RTTS = 32  # how long additive increase takes to fill an empty pipe
STEADY_TIMEOUTS = 64
LAST_TIMEOUTS = 7  # each waits twice as long as the one before: the path may be only slow or crowded


class Settings(Spec):
    flows: Whole | None = Field(None, ge=1, le=packets.MAX_FLOWS)  # the most per connection
    flow_window: Whole | None = Field(None, ge=1, le=100)  # packets: fast_start_burst and average_window
    epsilon: float | None = Field(None, gt=0, le=100)  # packets gained per round trip
    beta: float = Field(0.5, ge=0, le=1)  # packets given up per ECN mark
    lambda_: float = Field(1.0, ge=0, le=1, alias="lambda")  # and per loss
    rate_hint: bool = True
    gamma: float = Field(1.0, ge=1, le=2)  # headroom over the rate hint, as a factor
    omega: Time | None = None  # and as a time
    min_rto: Time | None = None
    max_timeouts: Whole | None = Field(None, ge=1, le=10_000)  # in a row on one flow, with no ACK on any
    first_fsn: Whole = Field(0, ge=0, le=packets.MASK)
    first_msn: Whole | None = Field(None, ge=0, le=packets.MASK)
    udp_port: Whole = Field(packets.UDP_PORT, ge=1, le=65535)


def read_settings(spec: TransportSpec) -> Settings:
    return own_settings(Settings, spec)


class Tuning:
    """The settings with every gap filled from the fabric. Connections with one round trip share one."""

    def __init__(self, nic: Nic, settings: Settings, rtt_s: float) -> None:
        fabric = nic.fabric
        self.rtt_s = rtt_s
        self.settings = settings
        self.gamma, self.gives_hints = settings.gamma, settings.rate_hint
        self.planes = len(fabric.planes)
        self.packet_bits = 8 * (fabric.topology.mtu + packets.DATA_OVERHEAD_BYTES)
        self.rate_bps = fabric.host_rate_bps(nic.name)
        bdp = self.rate_bps * rtt_s / self.packet_bits
        port_bdp = bdp / self.planes

        # Four packets a flow, unless a port's pipe is too short to hold two such flows.
        self.flow_window = settings.flow_window or max(2, min(int(port_bdp / 2), 4))
        per_port = min(ceil(2 * port_bdp / self.flow_window), packets.MAX_FLOWS // self.planes)
        self.flows = settings.flows or self.planes * per_port
        self.epsilon = settings.epsilon or max(1, min(bdp / GROWTH_RTTS, 100))
        self.omega_s = max(nic.lead_s, rtt_s / 4) if settings.omega is None else settings.omega
        self.min_rto_s = settings.min_rto or 2 * rtt_s + nic.jitter_s
        self.steady_timeouts = settings.max_timeouts or STEADY_TIMEOUTS
        self.last_timeouts = 0 if settings.max_timeouts else LAST_TIMEOUTS
        self.debounce_s = 4 * self.min_rto_s

        # The wire counts in ns and Gb/s, which would wrap and round to nothing on a slow fabric.
        self.tick_s = max(1e-9, rtt_s / 1e6)
        self.rate_unit_bps = 1e9
        while fabric.topology.link_rate * self.planes < 100 * self.rate_unit_bps:
            self.rate_unit_bps /= 10
