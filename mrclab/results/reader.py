"""Reading an event log."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path

from mrclab.errors import InputError
from mrclab.results.events import Event, make_event

LOG = "events.jsonl"


def read_log(folder: Path, skipping: Iterable[type[Event]] = ()) -> Iterator[Event]:
    path = folder / LOG
    with path.open(encoding="utf-8-sig", errors="replace") as lines:
        yield from parse_events(lines, str(path), skipping)


def parse_events(
    lines: Iterable[str], name: str = LOG, skipping: Iterable[type[Event]] = ()
) -> Iterator[Event]:
    """Lines of the kinds in `skipping` are not even parsed, which is most of the work."""
    marks = [f'"event":"{cls.kind}"' for cls in skipping]
    for number, line in enumerate(lines, 1):
        if marks and any(mark in line[:64] for mark in marks):
            continue
        try:
            data = json.loads(line)
            event = make_event(float(data.pop("t")), data.pop("event"), data)
        except (ValueError, KeyError, TypeError, AttributeError):
            if line.endswith("\n") and line.strip():  # a run that was killed may end in half a line
                raise InputError(
                    f"{name}:{number}: this line is not an event. Restore the file, or run it again."
                ) from None
        else:
            yield event
