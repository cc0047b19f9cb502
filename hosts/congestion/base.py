"""What a congestion controller is: it says how many bytes a queue pair may have in flight, over all its paths."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from mrclab.hosts.context import Context
from mrclab.hosts.ev import Ev


@dataclass(slots=True)
class Ack:
    """What one SACK tells a congestion controller. Sizes are nominal: UDP length plus 40."""

    bytes: int  # newly received
    inflight: int  # what is still out after that
    marked: bool
    delay_s: float | None  # the round trip less the path's unloaded one, if this SACK measures it
    ev: Ev | None  # the path measured
    penalty: int = 0  # the responder's rcv_cwnd_pen, in 128ths
    restore: bool = False
    echo: int | None = None  # the SACK's timestamp field, if it measures a path


class CongestionController:
    """One instance per queue pair. It changes `cwnd`, in bytes, and may set `pace_bps`.

    A window under one packet is paced: half a packet means one in every two round trips.
    """

    defaults: ClassVar[Mapping[str, Any]] = {}  # its parameters
    pace_bps: float | None = None  # the most to send, besides keeping to the window

    def __init__(self, context: Context) -> None:
        self.context = context
        self.bdp = context.rate_bps / 8 * context.base_rtt_s
        self.cwnd = 1.5 * self.bdp

    def on_ack(self, ack: Ack, now: float) -> None:
        pass

    def on_trim(self, size: int, last_hop: bool, inflight: int, ev: Ev, now: float) -> None:
        pass

    def on_loss(self, size: int, ev: Ev, now: float) -> None:
        pass
