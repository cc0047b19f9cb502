"""What all events share, and how one becomes a line's keys and back."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cache
from typing import Any, ClassVar, cast

__all__ = ["KINDS", "Event", "OtherEvent", "make_event"]

KINDS: dict[str, type["Event"]] = {}
OPTIONAL = {"optional": True}  # a field's metadata, if its key is left out of the log while it is None


@dataclass
class Event:
    """A subclass names its `kind`, and has a field for each key of its line, in order."""

    kind: ClassVar[str]

    t: float  # seconds
    extra: dict[str, Any] = field(default_factory=dict, kw_only=True)  # more keys, such as a transport's own

    def __init_subclass__(cls) -> None:
        if "kind" in vars(cls):
            KINDS[cls.kind] = cls

    @property
    def subject(self) -> str | None:
        """The flow or job that it is about."""
        return None

    @property
    def data(self) -> dict[str, Any]:
        """The keys of its line, but for `t` and `event`."""
        data = {}
        for key, (name, is_optional) in _keys(cast(type, type(self))).items():
            if (value := getattr(self, name)) is not None or not is_optional:
                data[key] = value
        return data | self.extra


class OtherEvent(Event):
    """Of a kind that mrclab does not know, such as one that a plug-in logs."""

    def __init__(self, t: float, kind: str, data: Mapping[str, Any]) -> None:
        super().__init__(t, extra=dict(data))
        self.kind = kind  # type: ignore[misc]


@cache
def _keys(cls: type) -> dict[str, tuple[str, bool]]:
    """By key: the field's name, and whether it is optional."""
    own = [each for each in fields(cls) if each.name not in ("t", "extra")]
    return {each.metadata.get("key", each.name): (each.name, "optional" in each.metadata) for each in own}


def make_event(t: float, kind: str, data: Mapping[str, Any]) -> Event:
    """Raises TypeError if the kind is one of mrclab's, and a key that it needs is missing."""
    if kind not in KINDS:
        return OtherEvent(t, kind, data)
    cls: Any = KINDS[kind]
    keys, values, extra = _keys(cls), {}, {}
    for key, value in data.items():
        if key in keys:
            values[keys[key][0]] = value
        else:
            extra[key] = value
    event: Event = cls(t, **values, extra=extra)
    return event
