"""An experiment's `traffic` entries: what every workload has, and the list of them."""

from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cache
from itertools import islice
from math import inf
from numbers import Real
from pkgutil import resolve_name
from random import Random
from typing import Any, ClassVar, NamedTuple, Self

from pydantic import field_validator

from mrclab.errors import InputError
from mrclab.fabric.graph import Fabric
from mrclab.inputs.document import PlacedError
from mrclab.inputs.kinds import Kinded
from mrclab.inputs.plugins import ClassName, describe_failure, is_plugin, load_class
from mrclab.inputs.schema import Name, below, one_of
from mrclab.inputs.transport import TransportSpec
from mrclab.inputs.units import Time
from mrclab.workloads.patterns import PATTERNS

MAX_TRANSFER_BYTES = 2**40
MAX_FLOWS = 100_000
MIN_FLOW_RATE_BPS = 1000


class Pair(NamedTuple):
    source: str
    target: str


class Send(NamedTuple):
    """One connection, and the test data written over it: so many bytes, or for so many seconds."""

    source: str
    target: str
    size: int | None = None
    duration_s: float | None = None
    at_s: float | None = 0.0  # from the entry's `at`. None if one of a matrix's triggers starts it
    rate_bps: float | None = None  # of payload, if it is held to one

    @property
    def least_s(self) -> float:
        """How long it lasts, however fast the fabric."""
        return self.duration_s or 8 * (self.size or 0) / (self.rate_bps or inf)


@cache
def _kinds() -> list[type["Traffic"]]:
    return [resolve_name(name) for name in PATTERNS.values()]


class Traffic(Kinded):
    """A subclass declares its keys as fields, and says in `sends` who writes what to whom."""

    label = "pattern {}"
    kind_key = "pattern"
    is_job: ClassVar[bool] = False
    text_key: ClassVar[str | None] = None  # the key that gets the text of its `file`
    samples_latency: ClassVar[bool] = False

    pattern: ClassName = "write"
    name: Name | None = None
    at: Time = 0.0
    after: tuple[Name, ...] | None = None  # then `at` counts from when the last of these entries ends
    transport: TransportSpec | None = None  # in place of the experiment's

    @field_validator("after", mode="before")
    @classmethod
    def _one_or_more_names(cls, names: Any) -> Any:
        if isinstance(names, dict | bool):
            raise InputError("name an entry, or list several, like after: [warmup, load].")
        return names if isinstance(names, list | tuple) else [names]

    @classmethod
    def kinds(cls) -> list[type["Traffic"]]:
        return _kinds()

    @classmethod
    def kind_for(cls, given: Mapping[str, Any]) -> type["Traffic"]:
        pattern = str(given.get("pattern", "write")).strip()
        if not is_plugin(pattern):
            one_of(pattern.lower(), PATTERNS, "pattern", ("pattern",))
        with below("pattern"):
            kind: type[Traffic] = load_class(pattern, PATTERNS, Traffic)
            if kind.sends is Traffic.sends and not kind.is_job:
                raise InputError(f"{pattern} must define sends.")
        return kind

    def sends(self, fabric: Fabric, rng: Random) -> Iterable[Send]:
        """Draw only from `rng`. It follows from the seed and the entry's name, so every variant gets the same."""
        raise NotImplementedError

    @classmethod
    def check_text(cls, text: str, name: str) -> None:
        """Of its `file`, as that is read. An InputError names the line."""

    def notes(self, fabric: Fabric) -> Iterable[str]:
        """How it has read whatever could be read in more than one way. Each becomes a warning."""
        return ()

    def within(self, timeout_s: float) -> Self:
        """The same entry, in an experiment with that `timeout`."""
        return self

    def warnings(self, fabric: Fabric) -> list[str]:
        return [f"'{self.name}': {note}" for note in self.notes(fabric)]

    def flow_name(self, send: Send) -> str:
        return f"{self.name}/{send.source}-{send.target}"

    @property
    def trigger_matrix(self) -> str | None:
        """A connection matrix with a line for each send, whose triggers start those that have no time."""
        return None

    @property
    def stream_s(self) -> float | None:
        """How long it sends for, if that is fixed and its size is not."""
        return None

    @property
    def default_name(self) -> str:
        return type(self).__name__.lower() if is_plugin(self.pattern) else self.pattern

    def checked_sends(self, fabric: Fabric, seed: int) -> list[Send]:
        def draw() -> list[Send]:
            return list(islice(self.sends(fabric, Random(f"{seed} {self.name}")), MAX_FLOWS + 1))

        if not is_plugin(self.pattern):
            return draw()
        with below("pattern"):
            try:
                sends, again = draw(), draw()
            except InputError:
                raise
            except Exception as error:
                raise InputError(describe_failure(error) or f"sends failed: {error}") from None
            if not 0 < len(sends) <= MAX_FLOWS:
                raise InputError(f"sends must give from 1 to {MAX_FLOWS:,} connections.")
            checked = [_checked(send, fabric) for send in sends]
            if sends != again:
                raise InputError(
                    "sends gave something else when it was called again. Draw only from its `rng`."
                )
        return checked

    def pairs(self, fabric: Fabric, seed: int) -> list[Pair]:
        """One per connection, checked against the fabric."""
        return [Pair(send.source, send.target) for send in self.checked_sends(fabric, seed)]


def _checked(send: Send, fabric: Fabric) -> Send:
    """With plain values in place of numpy's."""
    if not isinstance(send, Send):
        raise InputError(f"sends gave {send!r:.60}. Give Send(source, target, size).")
    send = send._replace(source=str(send.source).lower(), target=str(send.target).lower())
    if (problem := _problem(send, fabric)) is not None:
        raise InputError(f"sends gave {send!r:.200}, but {problem}.")
    size, duration_s = send.size and int(send.size), send.duration_s and float(send.duration_s)
    rate_bps = send.rate_bps and float(send.rate_bps)
    return Send(send.source, send.target, size, duration_s, float(send.at_s or 0), rate_bps)


def _problem(send: Send, fabric: Fabric) -> str | None:
    def is_time(value: object) -> bool:
        return isinstance(value, Real) and 0 <= float(value) < inf

    if send.source not in fabric.hosts or send.target not in fabric.hosts:
        return f"the hosts are h1 to h{len(fabric.hosts)}"
    if agentless := [host for host in (send.source, send.target) if host in fabric.agentless]:
        return f"{agentless[0]} is agentless. Choose from fabric.agent_hosts"
    if send.source == send.target:
        return "a host cannot write to itself"
    if (send.size is None) == (send.duration_s is None):
        return "it needs either a size or a duration_s"
    if send.size is not None and not (
        hasattr(send.size, "__index__") and 1 <= send.size <= MAX_TRANSFER_BYTES
    ):
        return "a size is an int, from 1 byte to 1TiB"
    if send.duration_s is not None and not (is_time(send.duration_s) and send.duration_s > 0):
        return "duration_s is a number of seconds, over zero"
    if send.rate_bps is not None and not (is_time(send.rate_bps) and send.rate_bps >= MIN_FLOW_RATE_BPS):
        return f"rate_bps is a number of bits per second, from {MIN_FLOW_RATE_BPS:,}"
    return None if is_time(send.at_s) else "at_s is a number of seconds, zero or more"


def check_size(size: int) -> None:
    if not 1 <= size <= MAX_TRANSFER_BYTES:
        raise PlacedError(("size",), "a transfer is from 1 byte to 1TiB.")


def check_count(connections: int) -> None:
    if connections > MAX_FLOWS:
        raise PlacedError((), f"that makes {connections:,} connections. The limit is {MAX_FLOWS:,}.")


def named_hosts(
    fabric: Fabric,
    names: tuple[str, ...] | None,
    key: str = "hosts",
    target: str | None = None,
    least: int = 2,
    needs_agents: bool = True,
) -> list[str]:
    """The hosts that a key lists, checked against the fabric.

    By default, all that have an agent, but for the `target` that they write to.
    """
    if names is None or names == ("all",):
        hosts = [host for host in fabric.agent_hosts if host != target]
        if fabric.agentless and len(hosts) < (1 if target else least):
            fix = "Make fewer of them agentless" if needs_agents else "Name the hosts to run it on"
            raise PlacedError((key,), f"too few hosts have an agent for this pattern. {fix}.")
        return hosts
    counts = Counter(names)
    for index, name in enumerate(names):
        place = (key, index) if len(names) > 1 else (key,)
        with below(*place):
            fabric.agent_host(name) if needs_agents else fabric.host(name)
        if name == target:
            raise PlacedError(place, f"{name} cannot write to itself. Choose another host.")
        if counts[name] > 1:
            raise PlacedError(place, f"{name} is listed twice. Keep one.")
    if len(names) < (1 if target else least):
        raise PlacedError((key,), "that is too few hosts for this pattern. Add one.")
    return list(names)
