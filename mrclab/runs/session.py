"""A running engine and its event log: what flows, faults and the lab share."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from mrclab.engines.engine import Engine, Setup
from mrclab.results.events import Event, Placed, SwitchMessage
from mrclab.runs.log import EventLog

E = TypeVar("E", bound=Event)


class Session:
    def __init__(
        self, engine_class: type[Engine], setup: Setup, log: EventLog, labels: Sequence[str]
    ) -> None:
        """`labels` has one for each of the setup's transports."""
        self.fabric = setup.fabric
        self.seed = setup.seed
        self.log = log
        self.engine = engine_class(setup, self._on_engine_event)
        self.origin_s = 0.0  # on the engine's clock. Everything that users see counts from here.
        self.listeners: dict[str, Callable[[Event], None]] = {}  # by the flow's or job's name
        self.placed_bytes: dict[str, int] = {}  # by connection, whether or not it is a flow
        self.observers: list[Callable[[Event], None]] = []
        self.transport_numbers: dict[str, int] = {}  # by traffic entry: a place in the setup's transports
        self.on_switch_message: Callable[[SwitchMessage], object] = self.record
        self._labels = labels

    def transport_label(self, group: str) -> str | None:
        """That of a traffic entry's transport, if the run has several."""
        return self._labels[self.transport_numbers.get(group, 0)] if len(self._labels) > 1 else None

    def now(self) -> float:
        return self.engine.now() - self.origin_s

    def call_at(self, when_s: float, function: Callable[[], None]) -> None:
        self.engine.call_at(self.origin_s + when_s, function)

    def wait(self, done: Callable[[], bool], until_s: float) -> bool:
        return self.engine.wait(done, self.origin_s + until_s)

    def record(self, event: E) -> E:
        self.log.write(event)
        for observer in tuple(self.observers):
            observer(event)
        return event

    def _on_engine_event(self, event: Event) -> None:
        event.t -= self.origin_s
        if isinstance(event, SwitchMessage):
            self.on_switch_message(event)
            return
        if isinstance(event, Placed):
            self.placed_bytes[event.flow] = event.bytes
        self.record(event)
        if listener := self.listeners.get(event.subject or ""):
            listener(event)
