"""A running engine and its event log: what flows, faults and the lab share."""

from collections.abc import Callable
from typing import Any

from mrclab.engines.engine import Engine, Setup
from mrclab.results.events import Event
from mrclab.runs.log import EventLog


class Session:
    def __init__(self, engine_class: type[Engine], setup: Setup, log: EventLog) -> None:
        self.fabric = setup.fabric
        self.seed = setup.seed
        self.log = log
        self.engine = engine_class(setup, self._on_engine_event)
        self.origin_s = 0.0  # on the engine's clock. Everything that users see counts from here.
        self.listeners: dict[str, Callable[[Event], None]] = {}  # by the flow's or job's name
        self.observers: list[Callable[[Event], None]] = []

    def now(self) -> float:
        return self.engine.now() - self.origin_s

    def call_at(self, when_s: float, function: Callable[[], None]) -> None:
        self.engine.call_at(self.origin_s + when_s, function)

    def wait(self, done: Callable[[], bool], until_s: float) -> bool:
        return self.engine.wait(done, self.origin_s + until_s)

    def record(self, kind: str, /, **data: Any) -> Event:
        event = Event(self.now(), kind, data)
        self._publish(event)
        return event

    def _on_engine_event(self, event: Event) -> None:
        event = Event(event.t - self.origin_s, event.kind, event.data)
        self._publish(event)
        if listener := self.listeners.get(event.data.get("flow") or event.data.get("job", "")):
            listener(event)

    def _publish(self, event: Event) -> None:
        self.log.write(event)
        for observer in tuple(self.observers):
            observer(event)
