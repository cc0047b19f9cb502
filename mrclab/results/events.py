"""One line of a run's event log."""

from typing import Any, NamedTuple


class Event(NamedTuple):
    t: float  # seconds
    kind: str
    data: dict[str, Any]
