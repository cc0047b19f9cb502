"""What a switch's P4 program tells its controller."""

from dataclasses import dataclass
from typing import Any

from mrclab.fabric.program import Entry, Match, Prefix, Range, Ternary
from mrclab.results.events.base import Event

__all__ = ["DigestSent", "EntryIdle", "LogLine", "PacketIn", "SwitchMessage"]


@dataclass
class SwitchMessage(Event):
    node: str


@dataclass
class LogLine(SwitchMessage):
    """From `log_msg`. It has no kind, since it goes to a file of its own."""

    text: str


@dataclass
class DigestSent(SwitchMessage):
    kind = "digest"
    name: str
    fields: dict[str, int]


@dataclass
class PacketIn(SwitchMessage):
    kind = "packet_in"
    metadata: dict[str, int]  # the fields of the program's packet_in header
    hex: str  # what follows that header

    @property
    def payload(self) -> bytes:
        return bytes.fromhex(self.hex)


@dataclass
class EntryIdle(SwitchMessage):
    kind = "entry_idle"
    table: str
    match: dict[str, Any]  # a Prefix, Ternary or Range is given by its fields
    priority: int

    @classmethod
    def of(cls, t: float, node: str, entry: Entry) -> "EntryIdle":
        match = {key: each if isinstance(each, int) else vars(each) for key, each in entry.match.items()}
        return cls(t, node, entry.table, match, entry.priority)

    @property
    def entry(self) -> Entry:
        """With no action, which is enough to delete it."""
        return Entry(
            self.table, {key: _match(each) for key, each in self.match.items()}, priority=self.priority
        )


def _match(logged: Any) -> Match:
    if isinstance(logged, int):
        return logged
    if "length" in logged:
        return Prefix(**logged)
    return Ternary(**logged) if "mask" in logged else Range(**logged)
