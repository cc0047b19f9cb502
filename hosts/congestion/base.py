"""What a congestion controller is: it says how many bytes a queue pair may have in flight, over all its paths."""

from collections.abc import Mapping
from typing import Any, ClassVar, cast

from mrclab.hosts.context import Context
from mrclab.hosts.ev import Ev


class Ack:
    """What one SACK tells a congestion controller. Sizes are nominal: UDP length plus 40."""

    def __init__(
        self,
        bytes: int,
        inflight: int,
        marked: bool,
        delay_s: float | None,
        ev: Ev | None,
        penalty: int = 0,
        restore: bool = False,
        echo: int | None = None,
    ) -> None:
        self.bytes = bytes  # newly received
        self.inflight = inflight  # what is still out after that
        self.marked = marked
        self.delay_s = delay_s  # the round trip less the path's unloaded one, if this SACK measures it
        self.ev = ev  # the path measured
        self.penalty = penalty  # the responder's rcv_cwnd_pen, in 128ths
        self.restore = restore
        self.echo = echo  # the SACK's timestamp field, if it measures a path

    def __repr__(self) -> str:
        return (
            f"Ack(bytes={self.bytes}, inflight={self.inflight}, marked={self.marked}, delay_s={self.delay_s})"
        )


class CongestionController:
    """One instance per queue pair. It changes `cwnd`, in bytes, and may set `pace_bps`.

    A window under one packet is paced: half a packet means one in every two round trips.
    """

    defaults: ClassVar[Mapping[str, Any]] = {}  # its parameters
    pace_bps = cast(float | None, None)  # the most to send, besides keeping to the window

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
